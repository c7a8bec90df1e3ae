#include "entry/control.h"

#include "entry/startup.h"
#include "log/notes.h"
#include "log/process.h"
#include "track/lifetime.h"
#include "track/threads.h"

enum { MAX_NAME_BYTES = 4096 };

void clprof_range_push(const char *name) {
    struct thread *thread = LIKELY(thread_state.thread) || startup() ? thread_current(INJECTION_NONE) : NULL;
    if (!thread)
        return;
    unsigned depth = thread->range_depth++;
    if (depth >= MAX_OPEN_RANGES)
        return;
    /* Ranges are kept during a pause, since one may well enclose the resume. */
    unsigned muted = process_muted & ~(unsigned)MUTED_BY_PAUSE;
    if (muted == MUTED_BY_SIZE)
        note_omission(OMITTED_RANGE);
    struct ranges_row row = {
        .id = thread_new_id(thread),
        .thread = thread->id,
        .depth = depth,
        .start_ns = clock_now_ns(&thread->clock),
        .name = {name, name ? strnlen(name, MAX_NAME_BYTES) : 0},
    };
    thread->open_ranges[depth] = !muted && ranges_append(&thread->logs[TABLE_ranges], &row) ? row.id : 0;
}

void clprof_range_pop(void) {
    struct thread *thread = thread_state.thread;
    if (!thread || !thread->range_depth || --thread->range_depth >= MAX_OPEN_RANGES)
        return;
    struct range_ends_row row = {thread->open_ranges[thread->range_depth], clock_now_ns(&thread->clock)};
    if (row.range)
        range_ends_append(&thread->logs[TABLE_range_ends], &row);
}

static void set_paused(bool paused) {
    static atomic_bool was_dropped;
    if (!startup())
        return;
    unsigned before = paused ? atomic_fetch_or(&process_muted, MUTED_BY_PAUSE)
                             : atomic_fetch_and(&process_muted, ~(unsigned)MUTED_BY_PAUSE);
    if (paused == !!(before & MUTED_BY_PAUSE) || before & MUTED_BY_FAILURE || !lifetime_is_recording())
        return;
    /* A pause that has its row gets one for its end too, or it would seem to last for ever. */
    if (paused && before & MUTED_BY_SIZE) {
        was_dropped = true;
        note_omission(OMITTED_PAUSE);
    } else if (!atomic_exchange(&was_dropped, false)) {
        pauses_write(&(struct pauses_row){.time_ns = clock_system_ns(), .paused = paused});
    }
}

void clprof_pause(void) {
    set_paused(true);
}

void clprof_resume(void) {
    set_paused(false);
}
