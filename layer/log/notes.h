/* Messages for the report, in the `notes` table. */
#pragma once

#include <stdint.h>

/* A row of `notes`. An `object` or `value` of 0 is written as null. */
void note(const char *code, uint64_t object, int64_t value, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
