#include "track/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "track/lifetime.h"

enum { IDS_AT_A_TIME = 1024 };

_Thread_local struct thread_state thread_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t ending;
static bool has_key;
static struct thread *idle;
static unsigned thread_count;
static _Atomic uint64_t next_id = 1;

/* For a thread that has no file to publish its calls in. */
static _Atomic int16_t unpublished_function[IN_FLIGHT_SLOTS];
static _Atomic int64_t unpublished_start_ns[IN_FLIGHT_SLOTS];

static void unpublish(struct thread *thread) {
    thread->in_flight_function = unpublished_function;
    thread->in_flight_start_ns = unpublished_start_ns;
}

static struct thread *thread_new(void) {
    struct thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    thread_count++;
    for (size_t log = 0; log < TABLE_COUNT; log++)
        thread->logs[log].number = thread_count;
    struct writer *in_flight = &thread->logs[TABLE_in_flight];
    in_flight->keeps_mappings = true;
    unpublish(thread);
    for (size_t slot = 0; slot < IN_FLIGHT_SLOTS; slot++)
        if (!in_flight_append(in_flight, &(struct in_flight_row){0}))
            return thread;
    thread->in_flight_function = (_Atomic int16_t *)in_flight->columns[IN_FLIGHT_COLUMN_FUNCTION].values;
    thread->in_flight_start_ns = (_Atomic int64_t *)in_flight->columns[IN_FLIGHT_COLUMN_START_NS].values;
    return thread;
}

static void adopt(struct thread *thread) {
    thread->id = (uint32_t)syscall(SYS_gettid);
    thread->depth = thread->callbacks = thread->range_depth = 0;
    thread->is_logging = thread->is_polling = false;
    thread->fetched = FUNCTION_COUNT;
    const struct writer *in_flight = &thread->logs[TABLE_in_flight];
    for (size_t slot = 0; slot < in_flight->rows; slot++) {
        atomic_store(&thread->in_flight_start_ns[slot], 0);
        ((uint32_t *)in_flight->columns[IN_FLIGHT_COLUMN_THREAD].values)[slot] = thread->id;
    }
    thread_state.thread = thread;
    if (has_key)
        pthread_setspecific(ending, thread);
}

static void thread_ended(void *unused) {
    (void)unused;
    struct thread *thread = thread_state.thread;
    if (!thread)
        return;
    thread_state.thread = NULL;
    pthread_mutex_lock(&lock);
    thread->next_idle = idle;
    idle = thread;
    pthread_mutex_unlock(&lock);
}

static void take_thread(void) {
    pthread_mutex_lock(&lock);
    has_key = has_key || pthread_key_create(&ending, thread_ended) == 0;
    struct thread *thread = idle ? idle : thread_new();
    if (idle)
        idle = idle->next_idle;
    if (thread)
        adopt(thread);
    pthread_mutex_unlock(&lock);
}

struct thread *thread_attach(enum injection injection) {
    struct errno_guard errno_guard = errno_guard_begin();
    if (lifetime_begin(injection))
        take_thread();
    errno_guard_end(errno_guard);
    return thread_state.thread;
}

void thread_take_ids(struct thread *thread) {
    thread->next_id = atomic_fetch_add(&next_id, IDS_AT_A_TIME);
    thread->ids_end = thread->next_id + IDS_AT_A_TIME;
}

static void each_log(struct thread *thread, void (*action)(struct writer *)) {
    for (size_t log = 0; log < TABLE_COUNT; log++)
        action(&thread->logs[log]);
}

void threads_trim(void) {
    if (thread_state.thread)
        each_log(thread_state.thread, writer_trim);
    pthread_mutex_lock(&lock);
    for (struct thread *thread = idle; thread; thread = thread->next_idle)
        each_log(thread, writer_trim);
    pthread_mutex_unlock(&lock);
}

void threads_forked(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    idle = NULL;
    thread_count = 0;
    /* The fork may have come from inside a call, which then ends on the parent's state. */
    if (thread_state.thread) {
        each_log(thread_state.thread, writer_abandon);
        unpublish(thread_state.thread);
    }
    thread_state.thread = NULL;
}
