#include "checkpoint/store.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "checkpoint/host_memory.h"
#include "checkpoint/shadows.h"
#include "checkpoint/snapshots.h"
#include "track/events.h"

enum {
    MILLISECOND_NS = 1000000,
    SECOND_NS = 1000 * MILLISECOND_NS,
    /* Launches are polled, because waiting for one that is gated would hold up all the others. */
    POLL_MS = 10,
    /* A kernel that waits for the host can keep the device from our reads, so every wait has a timeout. */
    DRAIN_TIMEOUT_MS = 2000,
    EXIT_TIMEOUT_MS = 20000,
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t work;
    bool running;
    struct capture *incoming;
    /* A sweep stores every capture whose kernel has ended. Waiters ask for one that begins after them. */
    uint64_t sweeps_asked;
    uint64_t sweeps_done;
    /* Whether that sweep gives up the other captures. */
    bool exiting;
    /* The progress at which a waiter last timed out. */
    uint64_t stalled_at;
    /* When the application began to wait; 0 while it does not. */
    int64_t waiting_since_ns;
    unsigned waiters;
} store = {.lock = PTHREAD_MUTEX_INITIALIZER, .stalled_at = UINT64_MAX};

static atomic_uint unfinished;
static atomic_uint orphans;
/* Set once the orphans have outlasted a waiter's timeout, until there is a new one. */
static atomic_bool orphans_stalled;
static _Atomic uint64_t progress;
/* The application's threads wait on this as a futex. A condition variable would let them be cancelled with
 * the lock held, and may wait for ever for one whose signal handler has called exit. */
static atomic_uint sweeps_ended;

static void note_progress(void) {
    progress++;
}

static struct timespec after_ms(int64_t ms) {
    int64_t deadline = clock_system_ns() + ms * MILLISECOND_NS;
    return (struct timespec){.tv_sec = deadline / SECOND_NS, .tv_nsec = deadline % SECOND_NS};
}

/* Releases the lock while it waits. */
static bool sweep_ends_within(int64_t ms) {
    struct timespec until = after_ms(ms);
    unsigned seen = sweeps_ended;
    int error = errno;
    pthread_mutex_unlock(&store.lock);
    while (syscall(SYS_futex, &sweeps_ended, FUTEX_WAIT_BITSET_PRIVATE, seen, &until, NULL,
                   FUTEX_BITSET_MATCH_ANY) == 0 ||
           errno == EINTR) {
    }
    pthread_mutex_lock(&store.lock);
    errno = error;
    return sweeps_ended != seen;
}

/* An orphan belongs to a rejected launch, and copies memory that the application believes to be idle. */
static bool is_orphan(const struct capture *capture) {
    return capture->id == 0 && capture->uses_host_memory;
}

static void flush_copies(const struct capture *capture) {
    cl_event copy = capture_last_copy(capture);
    cl_command_queue queue = NULL;
    if (copy && !capture->route->cl.clGetEventInfo(copy, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL))
        capture->route->cl.clFlush(queue);
}

/* The copies behind a finished kernel are waited for only while the application waits for us: some drivers
 * run a queue's commands on whichever thread waits, and that must not be two threads at once. A failed launch
 * is left until then too, since PoCL 3.1 still uses its events while it passes the failure on. */
static cl_int capture_status(const struct capture *capture, bool is_awaited) {
    if (capture->is_driver_single_threaded && !is_awaited)
        return CL_RUNNING;
    cl_int kernel = capture->kernel_event ? event_status(capture->route, capture->kernel_event) : CL_COMPLETE;
    if (kernel < CL_COMPLETE && !is_awaited)
        return CL_RUNNING;
    if (kernel != CL_COMPLETE || (is_awaited && capture->kernel_event))
        return kernel;
    cl_int copies =
        capture->copy_count ? event_status(capture->route, capture_last_copy(capture)) : CL_COMPLETE;
    return copies > CL_COMPLETE ? copies : CL_COMPLETE;
}

static int64_t waited_since(int64_t start_ns, int64_t end_ns) {
    pthread_mutex_lock(&store.lock);
    int64_t since_ns = store.waiting_since_ns;
    pthread_mutex_unlock(&store.lock);
    if (since_ns == 0 || since_ns > end_ns)
        return 0;
    return end_ns - (since_ns > start_ns ? since_ns : start_ns);
}

static void write_end(const struct capture *capture, struct checkpoint_ends_row row) {
    bool skipped = capture_is_skipped(capture);
    if (capture->pick)
        capture->pick->fate = capture->fate;
    row.checkpoint = capture->id;
    row.outcome = skipped ? CHECKPOINT_ENDS_OUTCOME_SKIPPED : CHECKPOINT_ENDS_OUTCOME_STORED;
    row.reason = skipped ? capture->reason : NULL;
    row.needed_budget_bytes = capture->needed_budget_bytes;
    if (capture->id)
        checkpoint_ends_write(&row);
}

static void finish(struct capture *capture, cl_int status) {
    int64_t start_ns = clock_system_ns();
    cl_event copy = capture_last_copy(capture);
    struct checkpoint_ends_row row = {0};
    if (status != CL_COMPLETE)
        capture_skip(capture, "the launch failed in the application (status %d)", status);
    else if (copy && capture->route->cl.clWaitForEvents(1, &copy) != CL_SUCCESS)
        capture_skip(capture, "the device failed to copy its memory");
    if (!capture_is_skipped(capture)) {
        /* The driver's callback may come later than a search for room, which weighs this time. */
        if (capture->pick)
            capture->pick->device_ns = event_device_ns(capture->route, capture->kernel_event);
        int64_t copy_ns = shadows_copy_ns(capture);
        row.copy_ns = (struct maybe_i64)SOME_IF(copy_ns > 0, copy_ns);
        row.stored_bytes = (int64_t)snapshots_store(capture, note_progress);
    }
    shadows_release(capture);
    int64_t end_ns = clock_system_ns();
    row.store_ns = end_ns - start_ns;
    row.wait_ns = waited_since(start_ns, end_ns);
    write_end(capture, row);
}

/* Returns the captures that are still waiting for their kernels. */
static struct capture *sweep(struct capture *captures, bool is_awaited, bool exiting) {
    struct capture **place = &captures;
    while (*place) {
        struct capture *capture = *place;
        enum injection previous = internal_calls_begin(capture->route);
        if (is_awaited && is_orphan(capture))
            flush_copies(capture);
        cl_int status = capture_status(capture, is_awaited);
        if (status <= CL_COMPLETE) {
            finish(capture, status);
        } else if (exiting) {
            /* Its copies may yet run, so the shadows stay. */
            capture_skip(capture, "the application ended before the launch did");
            write_end(capture, (struct checkpoint_ends_row){0});
        }
        internal_calls_end(previous);
        if (status <= CL_COMPLETE || exiting) {
            *place = capture->next;
            orphans -= is_orphan(capture);
            capture_free(capture);
            unfinished--;
            note_progress();
        } else {
            place = &capture->next;
        }
    }
    return captures;
}

static struct capture *appended(struct capture *list, struct capture *rest) {
    struct capture **end = &list;
    while (*end)
        end = &(*end)->next;
    *end = rest;
    return list;
}

static void *serve(void *unused) {
    struct capture *waiting = NULL;
    pthread_mutex_lock(&store.lock);
    for (;;) {
        if (!store.incoming && store.sweeps_done == store.sweeps_asked) {
            if (waiting) {
                struct timespec until = after_ms(POLL_MS);
                pthread_cond_timedwait(&store.work, &store.lock, &until);
            } else {
                pthread_cond_wait(&store.work, &store.lock);
            }
        }
        waiting = appended(waiting, store.incoming);
        store.incoming = NULL;
        uint64_t asked = store.sweeps_asked;
        bool is_awaited = asked != store.sweeps_done;
        bool exiting = store.exiting;
        store.exiting = false;
        pthread_mutex_unlock(&store.lock);
        waiting = sweep(waiting, is_awaited, exiting);
        pthread_mutex_lock(&store.lock);
        store.sweeps_done = asked;
        sweeps_ended++;
        syscall(SYS_futex, &sweeps_ended, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    }
    return unused;
}

static bool start_thread(void) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&store.work, &attributes);
    pthread_condattr_destroy(&attributes);

    /* The application's signals must go to its own threads. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_attr_t stack;
    pthread_attr_init(&stack);
    host_memory_frugal_stack(&stack);
    pthread_t thread;
    bool started = pthread_create(&thread, &stack, serve, NULL) == 0;
    pthread_attr_destroy(&stack);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started) {
        pthread_setname_np(thread, "clprof-store");
        pthread_detach(thread);
    }
    return started;
}

bool store_ready(void) {
    pthread_mutex_lock(&store.lock);
    store.running = store.running || start_thread();
    bool running = store.running;
    pthread_mutex_unlock(&store.lock);
    return running;
}

void store_submit(struct capture *capture) {
    if (!capture->context) {
        write_end(capture, (struct checkpoint_ends_row){0});
        capture_free(capture);
        return;
    }
    unfinished++;
    if (is_orphan(capture)) {
        orphans++;
        orphans_stalled = false;
    }
    pthread_mutex_lock(&store.lock);
    store.incoming = appended(store.incoming, capture);
    pthread_cond_signal(&store.work);
    pthread_mutex_unlock(&store.lock);
}

static void await_sweep(int64_t timeout_ms) {
    uint64_t wanted = ++store.sweeps_asked;
    pthread_cond_signal(&store.work);
    if (store.waiters++ == 0)
        store.waiting_since_ns = clock_system_ns();
    while (store.sweeps_done < wanted) {
        uint64_t seen = progress;
        if (!sweep_ends_within(timeout_ms) && seen == progress) {
            store.stalled_at = seen;
            break;
        }
    }
    if (--store.waiters == 0)
        store.waiting_since_ns = 0;
}

static void sweep_now(void) {
    pthread_mutex_lock(&store.lock);
    if (store.stalled_at != progress)
        await_sweep(DRAIN_TIMEOUT_MS);
    pthread_mutex_unlock(&store.lock);
}

/* Orphans are polled, because one may be gated by an event that the application completes later. */
void store_await_orphans(void) {
    if (orphans == 0)
        return;
    int64_t deadline_ns = clock_system_ns() + (int64_t)DRAIN_TIMEOUT_MS * MILLISECOND_NS;
    for (sweep_now(); orphans > 0 && !orphans_stalled; sweep_now()) {
        pthread_mutex_lock(&store.lock);
        sweep_ends_within(1);
        pthread_mutex_unlock(&store.lock);
        orphans_stalled = clock_system_ns() > deadline_ns;
    }
}

void store_drain(void) {
    if (unfinished > 0) {
        sweep_now();
        store_await_orphans();
    }
}

void store_exit(void) {
    if (unfinished == 0)
        return;
    pthread_mutex_lock(&store.lock);
    store.exiting = true;
    await_sweep(store.stalled_at == progress ? DRAIN_TIMEOUT_MS : EXIT_TIMEOUT_MS);
    pthread_mutex_unlock(&store.lock);
}

void store_forked(void) {
    pthread_mutex_init(&store.lock, NULL);
    store.running = store.exiting = false;
    store.incoming = NULL;
    store.sweeps_done = store.sweeps_asked;
    store.waiters = 0;
    store.waiting_since_ns = 0;
    unfinished = orphans = 0;
}
