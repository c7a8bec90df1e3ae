/* Follows commands until they end, and writes their rows of `completions`.
 *
 * Timing uses no thread and registers no callback. Events are polled after the application has waited, now
 * and then when it enqueues, and at exit. Each queue has a watch, which outlives it while commands remain. */
#pragma once

#include "track/calls.h"

/* A command's event, with one reference. */
struct watched {
    cl_event event;
    /* Set, and held, if the application has the same event. */
    struct object *shared;
    struct report_target target;
    /* When its enqueue returned. */
    int64_t enqueued_ns;
    /* For an event that is not shared. */
    bool is_reported;
};

/* NULL if memory ran out. */
struct watch *watch_open(const struct route *route, bool in_order);
void watch_close(struct watch *watch);

/* Takes over the reference and the hold. */
void watch_add(struct watch *watch, struct thread *thread, struct watched watched);

/* Writes the row of a command that is known to have ended with `status`, by `observed_ns`. */
void report_end(struct thread *thread, const struct route *route, struct report_target target, cl_event event,
                cl_int status, int64_t observed_ns);
/* Writes the row of an event that the application shares, unless it was reported before. */
void report_shared_end(struct thread *thread, struct object *event, cl_int status, int64_t observed_ns);
void report_untimed(struct thread *thread, uint64_t command, int8_t outcome, cl_int status, int64_t now_ns);

/* Once the application knows that a command of `queue`, which may be NULL, has ended, all earlier ones go to
 * disk. `enqueue_ns` is when that command's enqueue began; 0 if it has not completed. */
void watch_after_wait(const struct call *call, const struct object *queue, int64_t enqueue_ns);
/* Polls after a status query, in which the application must not wait for checkpoints. */
void watch_after_status(struct thread *thread, const struct object *queue);
/* Polls before the application's callback runs, where only times may be queried. */
void watch_in_callback(struct thread *thread, const struct object *queue, const struct object *event);
void watch_after_finish(const struct call *call);
/* Releases ended events, which hold references to their queue and context. */
void watch_poll_all(struct thread *thread);
/* Before a reference count is read, also drains the checkpoints of ended launches, which hold references. */
void watch_before_query(const struct call *call, cl_uint name);
void watch_before_freeing(const struct thread *thread);

void watch_poll_at_exit(struct thread *thread);
/* Marks what remains as unfinished, without a call to the driver. */
void watch_mark_unfinished(struct thread *thread);
void watches_forked(void);
