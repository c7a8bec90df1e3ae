#include "track/watch.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "track/dropped.h"
#include "track/events.h"
#include "track/hooks.h"

enum {
    /* An enqueue polls only if there has been no poll for this many enqueues, or for this long. On NVIDIA's
     * driver, polling while commands run slows them far more than polling after a wait. */
    POLL_EVERY = 4096,
    POLL_EVERY_NS = 100000000,
    FIRST_CAPACITY = 64,
    BLOCK_SIZE = 64,
    /* Where commands can overtake each other, a poll looks past this many that have not ended. */
    LOOK_AHEAD = 32,
    /* A callback polls only if this many are waiting: see may_poll. */
    CALLBACK_BACKLOG = 1024,
    /* A poll never waits longer for another, which may be stuck on a lock that this thread holds in the
       driver. */
    TIMEOUT_NS = 200000000,
    LAG_PAUSE_NS = 50000,
};

/* The entries are items[first] to items[end - 1]. */
struct list {
    struct watched *items;
    size_t first;
    size_t end;
    size_t capacity;
};

struct watch {
    /* Guards `added`, and is never held during a call to the driver. */
    pthread_mutex_t adding;
    struct list added;
    const struct thread *last_adder;
    /* Enqueues since the last poll, and when the first of them was. */
    size_t unpolled;
    int64_t unpolled_since_ns;
    /* Guards the rest. */
    pthread_mutex_t polling;
    struct list polled;
    size_t left_by_full_poll;
    size_t reported_in_front;
    bool lag_timed_out;
    const struct route *route;
    atomic_bool in_order;
    atomic_size_t count;
    struct block *block;
    uint64_t bit;
    struct watch *next_closed;
};

/* Watches are never freed. Every wait looks at all that have commands, so it skips idle ones a block at a
 * time. */
struct block {
    /* A bit for each watch that may have commands. */
    _Atomic uint64_t busy;
    struct block *next;
    struct watch *watches[BLOCK_SIZE];
    size_t count;
};

struct poll {
    /* Waits for the lock if another thread is polling. */
    bool blocking;
    /* Looks at every entry. */
    bool full;
    /* A wait by whose return every command enqueued before `ended_before_ns` had ended. */
    const struct call *wait;
    int64_t ended_before_ns;
};

static _Atomic(struct block *) blocks;
/* Guards `closed`, and the filling of blocks. */
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static struct watch *closed;

static struct block *block_with_room(void) {
    if (blocks && blocks->count < BLOCK_SIZE)
        return blocks;
    struct block *block = calloc(1, sizeof *block);
    if (block) {
        block->next = blocks;
        blocks = block;
    }
    return block;
}

static struct watch *reuse_or_make(void) {
    for (struct watch **link = &closed; *link; link = &(*link)->next_closed) {
        struct watch *watch = *link;
        if (!watch->count) {
            *link = watch->next_closed;
            return watch;
        }
    }
    struct block *block = block_with_room();
    struct watch *watch = block ? calloc(1, sizeof *watch) : NULL;
    if (watch) {
        watch->block = block;
        watch->bit = UINT64_C(1) << block->count;
        block->watches[block->count++] = watch;
    }
    return watch;
}

static void mark_busy(struct watch *watch) {
    if (!(watch->block->busy & watch->bit))
        watch->block->busy |= watch->bit;
}

/* Under the lock, so that no other thread finds the bit clear once a command has been added. */
static void mark_if_idle(struct watch *watch, struct thread *thread) {
    if (watch->count || thread->is_polling)
        return;
    thread->is_polling = true;
    pthread_mutex_lock(&watch->adding);
    if (!watch->count)
        watch->block->busy &= ~watch->bit;
    pthread_mutex_unlock(&watch->adding);
    thread->is_polling = false;
}

/* Returns the busy watch that follows `after`, or the first if that is NULL. */
static struct watch *next_busy(const struct watch *after) {
    uint64_t later = after ? -after->bit << 1 : UINT64_MAX;
    for (struct block *block = after ? after->block : blocks; block;
         block = block->next, later = UINT64_MAX) {
        uint64_t busy = block->busy & later;
        if (busy)
            return block->watches[__builtin_ctzll(busy)];
    }
    return NULL;
}

struct watch *watch_open(const struct route *route, bool in_order) {
    pthread_mutex_lock(&opening);
    struct watch *watch = reuse_or_make();
    if (watch) {
        watch->route = route;
        watch->in_order = in_order;
        watch->last_adder = NULL;
    }
    pthread_mutex_unlock(&opening);
    return watch;
}

void watch_close(struct watch *watch) {
    if (!watch)
        return;
    pthread_mutex_lock(&opening);
    watch->next_closed = closed;
    closed = watch;
    pthread_mutex_unlock(&opening);
}

static bool list_append(struct list *list, const struct watched *items, size_t count) {
    if (list->end + count > list->capacity) {
        size_t kept = list->end - list->first;
        size_t capacity = 2 * (kept + count) + FIRST_CAPACITY;
        struct watched *moved = malloc(capacity * sizeof *moved);
        if (!moved)
            return false;
        if (kept)
            memcpy(moved, list->items + list->first, kept * sizeof *moved);
        free(list->items);
        *list = (struct list){moved, 0, kept, capacity};
    }
    for (size_t index = 0; index < count; index++)
        list->items[list->end++] = items[index];
    return true;
}

void report_end(struct thread *thread, const struct route *route, struct report_target target, cl_event event,
                cl_int status, int64_t observed_ns) {
    struct completions_row row = {
        .command = target.command,
        .outcome = status == CL_COMPLETE ? COMPLETIONS_OUTCOME_COMPLETED : COMPLETIONS_OUTCOME_FAILED,
        .status = status,
        .observed_ns = observed_ns,
    };
    if (status == CL_COMPLETE)
        row.end_ns = event_time(route, event, CL_PROFILING_COMMAND_END);
    if (row.end_ns.known) {
        row.queued_ns = event_time(route, event, CL_PROFILING_COMMAND_QUEUED);
        row.submit_ns = event_time(route, event, CL_PROFILING_COMMAND_SUBMIT);
        row.start_ns = event_time(route, event, CL_PROFILING_COMMAND_START);
    }
    if (target.totals)
        dropped_completion(target.totals, &row);
    else
        completions_append(&thread->logs[TABLE_completions], &row);
}

void report_shared_end(struct thread *thread, struct object *event, cl_int status, int64_t observed_ns) {
    if (!atomic_exchange(&event->event.unreported, false))
        return;
    enum injection previous = internal_calls_begin(event->route);
    report_end(thread, event->route, event->event.target, event->handle, status, observed_ns);
    internal_calls_end(previous);
}

void report_untimed(struct thread *thread, uint64_t command, int8_t outcome, cl_int status, int64_t now_ns) {
    struct completions_row row = {
        .command = command, .outcome = outcome, .status = status, .observed_ns = now_ns};
    completions_append(&thread->logs[TABLE_completions], &row);
}

/* A driver may hold an event's lock while it runs the application's callback, and that callback may be
 * waiting for this thread. So while one is due, only the times are asked for, as callbacks themselves do. */
static cl_int status_of(const struct route *route, const struct watched *watched, bool is_full_poll) {
    const struct event *shared = watched->shared ? &watched->shared->event : NULL;
    if (shared && shared->callbacks) {
        if (event_time(route, watched->event, CL_PROFILING_COMMAND_END).value)
            return CL_COMPLETE;
        if (!is_full_poll || shared->running_callbacks)
            return CL_RUNNING;
    }
    return event_status(route, watched->event);
}

/* rusticl ends a wait a moment before it updates the events of earlier commands. */
static cl_int await_status(struct watch *watch, const struct watched *watched) {
    cl_int status = CL_QUEUED;
    for (int64_t waited_ns = 0; status > CL_COMPLETE && !watch->lag_timed_out; waited_ns += LAG_PAUSE_NS) {
        nanosleep(&(struct timespec){.tv_nsec = LAG_PAUSE_NS}, NULL);
        status = status_of(watch->route, watched, true);
        watch->lag_timed_out = waited_ns > TIMEOUT_NS;
    }
    return status;
}

static bool is_unreported(const struct watched *watched) {
    return watched->shared ? watched->shared->event.unreported : !watched->is_reported;
}

static void report(const struct route *route, struct thread *thread, const struct watched *watched,
                   cl_int status, int64_t observed_ns) {
    if (watched->shared)
        report_shared_end(thread, watched->shared, status, observed_ns);
    else
        report_end(thread, route, watched->target, watched->event, status, observed_ns);
}

enum progress { IN_PROGRESS, ENDED_BUT_BUSY, DONE };

static enum progress check(struct watch *watch, struct thread *thread, const struct watched *watched,
                           const struct poll *poll) {
    const struct route *route = watch->route;
    struct object *shared = watched->shared;
    if (is_unreported(watched)) {
        cl_int status = status_of(route, watched, poll->full && poll->blocking);
        bool must_have_ended = poll->wait && watched->enqueued_ns < poll->ended_before_ns;
        if (status > CL_COMPLETE && must_have_ended && !(shared && shared->event.running_callbacks))
            status = await_status(watch, watched);
        if (status > CL_COMPLETE)
            return IN_PROGRESS;
        int64_t observed_ns = must_have_ended ? poll->wait->end_ns : clock_now_ns(&thread->clock);
        report(route, thread, watched, status, observed_ns);
    }
    if (shared && shared->event.callbacks)
        return ENDED_BUT_BUSY;
    if (shared)
        event_unshare(shared);
    else
        route->cl.clReleaseEvent(watched->event);
    return DONE;
}

static void take_added(struct watch *watch, bool for_poll) {
    pthread_mutex_lock(&watch->adding);
    watch->unpolled = for_poll ? 0 : watch->unpolled;
    if (watch->polled.first == watch->polled.end) {
        struct list empty = {watch->polled.items, 0, 0, watch->polled.capacity};
        watch->polled = watch->added;
        watch->added = empty;
    } else if (list_append(&watch->polled, watch->added.items, watch->added.end)) {
        watch->added.end = 0;
    }
    pthread_mutex_unlock(&watch->adding);
}

static void check_entries(struct watch *watch, struct thread *thread, const struct poll *poll) {
    struct list *list = &watch->polled;
    /* Even if the front entries never end, all are checked whenever the list has doubled. */
    bool is_full = poll->full || (!watch->in_order && watch->count > 2 * watch->left_by_full_poll);
    size_t allowed = is_full ? SIZE_MAX : watch->in_order ? 0 : LOOK_AHEAD;
    size_t kept = 0, in_progress = 0, index = list->first;
    for (; index < list->end && in_progress <= allowed; index++) {
        struct watched watched = list->items[index];
        enum progress progress = check(watch, thread, &watched, poll);
        in_progress += progress == IN_PROGRESS;
        if (progress != DONE)
            list->items[list->first + kept++] = watched;
    }
    size_t done = index - list->first - kept;
    if (kept)
        memmove(list->items + index - kept, list->items + list->first, kept * sizeof *list->items);
    list->first += done;
    watch->reported_in_front = 0;
    if (is_full)
        watch->left_by_full_poll = kept;
    watch->count -= done;
}

/* Inside a callback the driver may hold locks that a poll would need. Only a program that does everything
 * from callbacks polls there, and only from one for a completed command. */
static bool may_poll(const struct watch *watch, const struct thread *thread) {
    if (thread->is_polling)
        return false;
    if (thread->callbacks)
        return thread->callback_status == CL_COMPLETE && watch->count >= CALLBACK_BACKLOG;
    return thread->depth <= 1;
}

static bool lock_for_polling(struct watch *watch, bool blocking) {
    if (pthread_mutex_trylock(&watch->polling) == 0)
        return true;
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += (limit.tv_nsec + TIMEOUT_NS) / 1000000000;
    limit.tv_nsec = (limit.tv_nsec + TIMEOUT_NS) % 1000000000;
    return blocking && pthread_mutex_timedlock(&watch->polling, &limit) == 0;
}

static void poll_one(struct watch *watch, struct thread *thread, struct poll poll) {
    if (!watch || !watch->count || !may_poll(watch, thread) || !lock_for_polling(watch, poll.blocking))
        return;
    thread->is_polling = true;
    take_added(watch, true);
    if (watch->polled.first < watch->polled.end) {
        enum injection previous = internal_calls_begin(watch->route);
        int64_t start_ns = clock_now_ns(&thread->clock);
        check_entries(watch, thread, &poll);
        thread->own_ns += clock_now_ns(&thread->clock) - start_ns;
        internal_calls_end(previous);
    }
    pthread_mutex_unlock(&watch->polling);
    thread->is_polling = false;
}

static void poll_others(const struct watch *done, struct thread *thread, struct poll poll) {
    for (struct watch *watch = next_busy(NULL); watch; watch = next_busy(watch)) {
        if (watch != done) {
            poll_one(watch, thread, poll);
            mark_if_idle(watch, thread);
        }
    }
}

void watch_add(struct watch *watch, struct thread *thread, struct watched watched) {
    /* Keeps a signal handler's wait or exit from polling while this thread holds the lock. */
    bool was_polling = thread->is_polling;
    thread->is_polling = true;
    pthread_mutex_lock(&watch->adding);
    /* Entries from two threads need not be in the order in which the driver got them. */
    if (UNLIKELY(watch->last_adder != thread)) {
        watch->in_order = watch->in_order && !watch->last_adder;
        watch->last_adder = thread;
    }
    if (list_append(&watch->added, &watched, 1))
        watch->count++;
    mark_busy(watch);
    if (!watch->unpolled++)
        watch->unpolled_since_ns = watched.enqueued_ns;
    bool is_due =
        watch->unpolled >= POLL_EVERY || watched.enqueued_ns - watch->unpolled_since_ns > POLL_EVERY_NS;
    pthread_mutex_unlock(&watch->adding);
    thread->is_polling = was_polling;
    if (is_due)
        poll_one(watch, thread, (struct poll){0});
}

/* What was waited for may itself have waited for commands of other queues. */
static void poll_from(struct thread *thread, const struct object *queue, struct poll poll) {
    struct watch *watch = queue ? queue->queue.watch : NULL;
    poll_one(watch, thread, poll);
    poll_others(watch, thread, (struct poll){0});
}

static bool may_await_checkpoints(const struct thread *thread) {
    return hooks && thread->depth <= 1 && !thread->callbacks;
}

void watch_before_freeing(const struct thread *thread) {
    if (may_await_checkpoints(thread))
        hooks->before_freeing();
}

static void after_wait(const struct object *queue, struct poll poll) {
    poll_from(poll.wait->thread, queue, poll);
    if (may_await_checkpoints(poll.wait->thread))
        hooks->after_wait();
}

void watch_after_wait(const struct call *call, const struct object *queue, int64_t enqueue_ns) {
    bool is_in_order = queue && queue_is_in_order(&queue->queue);
    after_wait(queue, (struct poll){
                          .blocking = true, .wait = call, .ended_before_ns = is_in_order ? enqueue_ns : 0});
}

void watch_after_finish(const struct call *call) {
    int64_t ended_before_ns = call->result == CL_SUCCESS ? call->start_ns : 0;
    after_wait(
        call->subject,
        (struct poll){.blocking = true, .full = true, .wait = call, .ended_before_ns = ended_before_ns});
}

void watch_after_status(struct thread *thread, const struct object *queue) {
    poll_from(thread, queue, (struct poll){.blocking = true});
}

void watch_in_callback(struct thread *thread, const struct object *queue, const struct object *event) {
    struct watch *watch = queue ? queue->queue.watch : NULL;
    if (!watch || thread->is_polling || !lock_for_polling(watch, false))
        return;
    take_added(watch, false);
    enum injection previous = internal_calls_begin(watch->route);
    struct list *list = &watch->polled;
    for (; list->first + watch->reported_in_front < list->end; watch->reported_in_front++) {
        struct watched *watched = &list->items[list->first + watch->reported_in_front];
        if (!is_unreported(watched))
            continue;
        /* Behind a proxy event, the launch itself has an entry. */
        bool is_ahead = watched->enqueued_ns < event->created_ns || watched->target.command == event->id;
        if (!is_ahead || !event_time(watch->route, watched->event, CL_PROFILING_COMMAND_END).value)
            break;
        report(watch->route, thread, watched, CL_COMPLETE, clock_now_ns(&thread->clock));
        watched->is_reported = true;
    }
    internal_calls_end(previous);
    pthread_mutex_unlock(&watch->polling);
}

void watch_poll_all(struct thread *thread) {
    poll_others(NULL, thread, (struct poll){.blocking = true});
}

void watch_before_query(const struct call *call, cl_uint name) {
    if (name == CL_CONTEXT_REFERENCE_COUNT || name == CL_QUEUE_REFERENCE_COUNT ||
        name == CL_MEM_REFERENCE_COUNT || name == CL_KERNEL_REFERENCE_COUNT ||
        name == CL_EVENT_REFERENCE_COUNT) {
        watch_poll_all(call->thread);
        if (may_await_checkpoints(call->thread))
            hooks->after_wait();
    }
}

void watch_poll_at_exit(struct thread *thread) {
    poll_others(NULL, thread, (struct poll){.blocking = true, .full = true});
}

void watch_mark_unfinished(struct thread *thread) {
    for (struct watch *watch = next_busy(NULL); watch; watch = next_busy(watch)) {
        if (thread->is_polling || !lock_for_polling(watch, true))
            continue;
        take_added(watch, false);
        for (struct list *list = &watch->polled; list->first < list->end; list->first++, watch->count--) {
            const struct watched *watched = &list->items[list->first];
            bool is_due = watched->shared ? atomic_exchange(&watched->shared->event.unreported, false)
                                          : !watched->is_reported;
            if (is_due && !watched->target.totals)
                report_untimed(thread, watched->target.command, COMPLETIONS_OUTCOME_UNFINISHED, CL_QUEUED,
                               clock_now_ns(&thread->clock));
        }
        pthread_mutex_unlock(&watch->polling);
    }
}

/* The commands in progress are the parent's. */
void watches_forked(void) {
    opening = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (struct block *block = blocks; block; block = block->next) {
        for (size_t index = 0; index < block->count; index++) {
            struct watch *watch = block->watches[index];
            watch->adding = watch->polling = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
            watch->added = watch->polled = (struct list){0};
            watch->count = watch->reported_in_front = 0;
        }
    }
}
