/* Per-thread state, for logging without a lock. A thread that ends hands its files to the next. */
#pragma once

#include "base/clock.h"
#include "track/launch.h"

enum {
    PACKED_BYTES = 1 << 16,
    IN_FLIGHT_SLOTS = 8,
    CACHED_SHAPES = 256,
    CACHED_STACKS = 4096,
    MAX_OPEN_RANGES = 256
};

struct cached_stack {
    uint64_t hash;
    uint32_t id;
};

/* Cells of `dropped_calls`. */
struct call_totals {
    int64_t *count;
    int64_t *errors;
    int64_t *total_ns;
    int64_t *blocking_ns;
};

struct cached_shape {
    uint32_t id;
    uint32_t kernel;
    struct range range;
};

struct thread {
    uint32_t id;
    /* Calls in progress: more than one when the driver calls back. */
    unsigned depth;
    /* While the innermost of them came through a fetched pointer, its function; else FUNCTION_COUNT. */
    enum function fetched;
    struct clock clock;
    /* Columns of `in_flight`, with a row for each depth. */
    _Atomic int16_t *in_flight_function;
    _Atomic int64_t *in_flight_start_ns;
    /* This thread's block of the ids that commands and events share. */
    uint64_t next_id;
    uint64_t ids_end;
    /* Event callbacks in progress, and the status with which the innermost was called. */
    unsigned callbacks;
    cl_int callback_status;
    bool is_polling;
    /* From the first packed argument until the row is written. */
    bool is_logging;
    /* Not yet added to process_own_ns. */
    int64_t own_ns;
    unsigned unmeasured_calls;
    /* By table. Those that get a row only now and then stay unused: see log/shared.h. */
    struct writer logs[TABLE_COUNT];
    /* The ids of the ranges that have not ended; 0 for one that has no row. */
    unsigned range_depth;
    uint64_t open_ranges[MAX_OPEN_RANGES];
    struct call_totals call_totals[FUNCTION_COUNT];
    struct cached_stack stack_cache[CACHED_STACKS];
    struct thread *next_idle;
    struct cached_shape shape_cache[CACHED_SHAPES];
    uint8_t packed[PACKED_BYTES];
};

/* The library's only thread-local data. It must stay tiny, since little static space is left for dlopen. */
struct thread_state {
    struct thread *thread;
    /* The injection method of the route that the thread is inside. */
    enum injection inside;
};

extern _Thread_local struct thread_state thread_state __attribute__((tls_model("initial-exec")));

/* Calls through `route->cl` are not logged while the thread is inside a wrapper of that route. Anywhere else
 * (the layer's threads, its driver callbacks, exit, another route), put them between these two. */
ALWAYS_INLINE enum injection internal_calls_begin(const struct route *route) {
    enum injection previous = thread_state.inside;
    thread_state.inside = route->injection;
    return previous;
}

ALWAYS_INLINE void internal_calls_end(enum injection previous) {
    thread_state.inside = previous;
}

/* NULL if the process is not being recorded. */
struct thread *thread_attach(enum injection injection);

ALWAYS_INLINE struct thread *thread_current(enum injection injection) {
    return LIKELY(thread_state.thread) ? thread_state.thread : thread_attach(injection);
}

void thread_take_ids(struct thread *thread);

ALWAYS_INLINE uint64_t thread_new_id(struct thread *thread) {
    if (UNLIKELY(thread->next_id == thread->ids_end))
        thread_take_ids(thread);
    return thread->next_id++;
}

/* Trims the files of this thread and of those that have ended. Others may still be writing. */
void threads_trim(void);
void threads_forked(void);
