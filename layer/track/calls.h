/* One call of the application, from its wrapper's first line to its last. */
#pragma once

#include "base/options.h"
#include "log/process.h"
#include "track/stacks.h"

struct call {
    struct thread *thread;
    const struct route *route;
    enum function function;
    cl_int result;
    /* A call that is not logged is still tracked. */
    bool logged;
    /* Whether --max-size is all that keeps it from the log. */
    bool dropped;
    int64_t start_ns;
    int64_t end_ns;
    /* The object that is its first argument, if that is a live one of the right kind. */
    struct object *subject;
    uint64_t subject_id;
    bool subject_is_event;
    enum injection outer_injection;
    enum function outer_fetched;
};

/* Whether this is a call that the layer has seen further out, or has made itself. A call from one of the
 * application's callbacks is neither: it arrives by the same injection method as the call around it. */
ALWAYS_INLINE bool is_pass_through(const struct route *route, enum function function) {
    if (route->injection > thread_state.inside)
        return true;
    return thread_state.thread && thread_state.thread->fetched == function && !route->parent;
}

/* Returns false if the call is to be passed on untouched. */
ALWAYS_INLINE bool call_begin(struct call *call, const struct route *route, enum function function) {
    if (UNLIKELY(thread_state.inside) && is_pass_through(route, function))
        return false;
    struct thread *thread = thread_current(route->injection);
    if (UNLIKELY(!thread))
        return false;
    unsigned muted = atomic_load_explicit(&process_muted, memory_order_relaxed);
    if (UNLIKELY(thread->is_logging)) {
        process_interrupted_rows++;
        muted = UINT_MAX;
    }
    uint32_t stack = UNLIKELY(options.stacks) && !muted ? stack_capture(thread) : 0;
    *call = (struct call){
        .thread = thread,
        .route = route,
        .function = function,
        .logged = !muted,
        .dropped = muted == MUTED_BY_SIZE,
        .start_ns = clock_now_ns(&thread->clock),
        .outer_injection = thread_state.inside,
        .outer_fetched = thread->fetched,
    };
    if (UNLIKELY(stack))
        stack_log(thread, stack, call->start_ns);
    thread_state.inside = route->injection;
    thread->fetched = route->parent ? function : FUNCTION_COUNT;
    unsigned slot = thread->depth++;
    if (LIKELY(slot < IN_FLIGHT_SLOTS)) {
        atomic_store_explicit(&thread->in_flight_function[slot], (int16_t)function, memory_order_relaxed);
        atomic_store_explicit(&thread->in_flight_start_ns[slot], call->start_ns, memory_order_release);
    }
    return true;
}

ALWAYS_INLINE void call_set_subject(struct call *call, struct object *subject) {
    call->subject = subject;
    if (LIKELY(subject)) {
        call->subject_id = subject->id;
        call->subject_is_event = subject->kind == OBJECTS_KIND_EVENT;
    }
}

ALWAYS_INLINE void call_returned(struct call *call, cl_int result) {
    call->result = result;
    call->end_ns = clock_now_ns(&call->thread->clock);
}

/* Where to pack the arguments: their place in the file, if the longest would fit there. */
ALWAYS_INLINE uint8_t *call_packing_room(const struct call *call) {
    struct writer *writer = &call->thread->logs[TABLE_calls];
    const struct column *column = &writer->columns[CALLS_COLUMN_ARGUMENTS];
    call->thread->is_logging = true;
    atomic_signal_fence(memory_order_seq_cst);
    bool fits =
        writer->rows < writer->capacity && writer_has_room(writer, CALLS_COLUMN_ARGUMENTS, PACKED_BYTES);
    return LIKELY(fits) ? column->heap + column->heap_used : call->thread->packed;
}

void call_log(const struct call *call, const uint8_t *packed, const uint8_t *end);

ALWAYS_INLINE void call_end(const struct call *call) {
    struct thread *thread = call->thread;
    unsigned slot = --thread->depth;
    if (LIKELY(slot < IN_FLIGHT_SLOTS))
        atomic_store_explicit(&thread->in_flight_start_ns[slot], 0, memory_order_release);
    thread->fetched = call->outer_fetched;
    thread_state.inside = call->outer_injection;
}
