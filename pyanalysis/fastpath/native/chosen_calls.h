/* Picks out the calls of some functions, with a few of their arguments. library.py gives this to cffi. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(default)

enum { CHOSEN_VALUES = 3 };

/* What is wanted of a function. With a `purpose` of 0, nothing is. */
struct choice {
    int8_t purpose;
    int8_t places[CHOSEN_VALUES]; /* Among its arguments, or -1. */
};

struct chosen_call {
    int64_t purpose, blocked, thread, start_ns, duration_ns;
    int64_t values[CHOSEN_VALUES]; /* A number, an id, an address, or a hash of an array's elements. */
};

/* Lists the successful calls of a `struct calls` whose code has a purpose, and gives their number. */
int64_t clprof_choose_calls(const void *batch, const struct choice *by_code, struct chosen_call *found);

#pragma GCC visibility pop
