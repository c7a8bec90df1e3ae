#include "log/shared.h"

#include <pthread.h>

#include "generated/log/tables.h"

static struct writer writers[TABLE_COUNT];
/* Recursive, because a writer that cannot grow says so in `notes`. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

struct writer *shared_writer_lock(int table) {
    pthread_mutex_lock(&lock);
    return &writers[table];
}

void shared_writer_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void shared_writers_trim(void) {
    for (int table = 0; table < TABLE_COUNT; table++) {
        writer_trim(shared_writer_lock(table));
        shared_writer_unlock();
    }
}

void shared_writers_forked(void) {
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    for (int table = 0; table < TABLE_COUNT; table++)
        if (writers[table].table)
            writers[table] = (struct writer){0};
}
