/* Messages for the report, in the `notes` table. */
#pragma once

#include <stdint.h>

/* A row of `notes`. An `object` or `value` of 0 is written as null. */
void note(const char *code, uint64_t object, int64_t value, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

enum omission { OMITTED_QUEUE_TIMES, OMITTED_RANGE, OMITTED_PAUSE, OMISSION_COUNT };

/* Counts something that the trace leaves out. The first is noted at once, in case the process dies. */
void note_omission(enum omission omission);
void note_omission_totals(void);
void notes_forked(void);
