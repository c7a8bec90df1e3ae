#include "track/lifetime.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/options.h"
#include "log/notes.h"
#include "log/process.h"
#include "log/shared.h"
#include "track/devices.h"
#include "track/dropped.h"
#include "track/handles.h"
#include "track/hooks.h"
#include "track/memory.h"
#include "track/stacks.h"
#include "track/watch.h"

enum state { STATE_NEW, STATE_RECORDING, STATE_IDLE };
/* Another thread may never stop enqueuing, and must not keep the process from ending. */
enum { MAX_EXIT_POLLS = 32 };

const struct hooks *hooks;
const struct replace_hooks *replace_hooks;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum state state;
static bool is_forked;
static atomic_bool is_exit_poll_due;
atomic_bool lifetime_renews_at_enqueue;

/* The driver still works in the copy of this handler that was registered last, and only that one acts. If the
 * application's own handlers go on to enqueue, they register another, which runs as soon as theirs returns.
 */
static void before_exit(void) {
    static atomic_uint polls;
    bool is_due = atomic_exchange(&is_exit_poll_due, false) && state == STATE_RECORDING;
    struct thread *thread = is_due ? thread_current(INJECTION_NONE) : NULL;
    if (!thread)
        return;
    lifetime_renews_at_enqueue = ++polls < MAX_EXIT_POLLS;
    if (hooks)
        hooks->exit();
    watch_poll_at_exit(thread);
}

/* After all exit handlers, when the driver may be gone. Calls that come later still are logged. */
__attribute__((destructor)) static void after_exit(void) {
    struct thread *thread = state == STATE_RECORDING ? thread_current(INJECTION_NONE) : NULL;
    if (!thread)
        return;
    watch_mark_unfinished(thread);
    note_omission_totals();
    if (process_interrupted_rows)
        note("interrupted", 0, process_interrupted_rows,
             "Signal handlers called OpenCL while the layer was writing, so %lld rows are missing.",
             (long long)process_interrupted_rows);
    note("own-cost", 0, process_own_ns + thread->own_ns, "%s", "");
    note("exit", 0, 0, "The process ended in order.");
    threads_trim();
    shared_writers_trim();
}

/* The child gets a folder of its own if it ever calls OpenCL. */
static void forked(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (state == STATE_RECORDING)
        state = STATE_NEW;
    is_forked = true;
    process_forked();
    notes_forked();
    devices_forked();
    threads_forked();
    handles_forked();
    memory_forked();
    watches_forked();
    dropped_forked();
    stacks_forked();
    if (hooks)
        hooks->forked();
}

void lifetime_renew_exit_handler(bool again_at_enqueue) {
    lifetime_renews_at_enqueue = again_at_enqueue;
    is_exit_poll_due = true;
    atexit(before_exit);
}

static bool begin(enum injection injection) {
    if (!options.output)
        return false;
    if (!is_forked)
        pthread_atfork(NULL, NULL, forked);
    if (!process_can_write() || !process_open(injection))
        return false;
    if (is_forked)
        objects_list_inherited();
    if (hooks)
        hooks->start();
    lifetime_renew_exit_handler(true);
    return true;
}

bool lifetime_is_recording(void) {
    return state == STATE_RECORDING;
}

bool lifetime_begin(enum injection injection) {
    if (state == STATE_NEW) {
        pthread_mutex_lock(&lock);
        if (state == STATE_NEW)
            state = begin(injection) ? STATE_RECORDING : STATE_IDLE;
        pthread_mutex_unlock(&lock);
    }
    return state == STATE_RECORDING;
}
