/* What the layer has to say. */
#pragma once

#include <stdint.h>

/* One line on stderr, after "clprof: ". */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A row of `notes`. An `object` or `value` of 0 is written as null. */
void note(const char *code, uint64_t object, int64_t value, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
