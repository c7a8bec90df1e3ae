#include "log/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/files.h"
#include "generated/log/tables.h"

void note(const char *code, uint64_t object, int64_t value, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    notes_write(&(struct notes_row){
        .time_ns = clock_system_ns(),
        .code = code,
        .object = SOME_IF(object != 0, (uint32_t)object),
        .value = SOME_IF(value != 0, value),
        .message = message,
    });
}

static const struct {
    const char *code;
    const char *first_message;
    const char *total_format;
} omissions[OMISSION_COUNT] = {
    [OMITTED_QUEUE_TIMES] = {"unknown-queue",
                             "A queue was made out of clprof's sight, as by an unknown extension. "
                             "Its commands get no times and no checkpoints.",
                             "Commands left untimed on such queues: %lld."},
    [OMITTED_RANGE] = {"dropped-ranges", "Ranges that began past --max-size are in no count or total.", ""},
    [OMITTED_PAUSE] = {"dropped-pauses",
                       "Recording was paused past --max-size. No figure includes what ran then, "
                       "and the time counts as the application's own.",
                       ""},
};

static atomic_llong counts[OMISSION_COUNT];

void note_omission(enum omission omission) {
    if (counts[omission]++ == 0)
        note(omissions[omission].code, 0, 0, "%s", omissions[omission].first_message);
}

void note_omission_totals(void) {
    for (size_t index = 0; index < OMISSION_COUNT; index++) {
        long long count = counts[index];
        if (count)
            note(omissions[index].code, 0, count, omissions[index].total_format, count);
    }
}

void notes_forked(void) {
    memset(counts, 0, sizeof counts);
}
