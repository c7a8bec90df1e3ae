#include "log/quota.h"

#include <ftw.h>
#include <pthread.h>

#include "generated/tables.h"
#include "log/clock.h"
#include "log/notes.h"
#include "log/options.h"
#include "log/process.h"

enum { REMEASURE_NS = 50000000, LEAST_MARGIN_BYTES = 1 << 17 };

static pthread_mutex_t lock;
static uint64_t limit;
static bool is_shared;
static uint64_t used;
static int64_t measured_ns;
/* Room for the rows of `completions` that are still to come. */
static int64_t promised;

void quota_start(unsigned ranks) {
    uint64_t share = options.max_bytes / (ranks ? ranks : 1);
    uint64_t margin = share / 8 > LEAST_MARGIN_BYTES ? share / 8 : LEAST_MARGIN_BYTES;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    limit = share > margin ? share - margin : 0;
    is_shared = !ranks;
    used = 0;
    measured_ns = promised = 0;
}

size_t quota_batch_bytes(void) {
    return options.max_bytes ? limit / 64 : SIZE_MAX;
}

static int add_file(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)path;
    (void)place;
    used += type == FTW_F ? (uint64_t)status->st_size : 0;
    return 0;
}

static bool has_room(size_t bytes) {
    if (is_shared && clock_system_ns() - measured_ns > REMEASURE_NS) {
        used = 0;
        nftw(options.output, add_file, 2, FTW_PHYS);
        measured_ns = clock_system_ns();
    }
    return used + (uint64_t)(promised > 0 ? promised : 0) + bytes <= limit;
}

void quota_charge(const struct table *table, size_t bytes) {
    if (!options.max_bytes) {
        return;
    }
    pthread_mutex_lock(&lock);
    promised += table == &commands_table ? (int64_t)bytes * 7 / 5 : 0;
    promised -= table == &completions_table ? (int64_t)bytes : 0;
    bool is_full = !has_room(bytes);
    used += bytes;
    pthread_mutex_unlock(&lock);
    /* The note cannot be written from inside the growth of its own table, nor before the process's row. */
    if (is_full && table != &notes_table && table != &process_table &&
        !(atomic_fetch_or(&process_muted, MUTED_BY_SIZE) & MUTED_BY_SIZE)) {
        note(
            "max-size", 0, (int64_t)options.max_bytes,
            "The trace reached --max-size. Later calls and commands were counted and timed, but not logged.");
    }
}

bool quota_admit(size_t bytes) {
    if (!options.max_bytes) {
        return true;
    }
    pthread_mutex_lock(&lock);
    bool fits = has_room(bytes);
    used += fits ? bytes : 0;
    pthread_mutex_unlock(&lock);
    return fits;
}
