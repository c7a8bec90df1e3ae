/* The loops that run over every call. call_loops.py gives this file to cffi, less its directives. */
#ifndef CLPROF_CALLS_H
#define CLPROF_CALLS_H

#include <stdint.h>

#pragma GCC visibility push(default)

/* The first two are as in distribution.py: a step is a float's exponent and seven bits of its mantissa. */
enum { EXACT_UP_TO = 4096, FIRST_STEP = 0x3F80, STEPS = 8066 };
enum { MOST_FUNCTIONS = 384, ARGUMENT_SLOTS = 4096, THREAD_SLOTS = 64 };

enum role {
    ROLE_NONE,
    ROLE_BUILD,
    ROLE_WAIT,
    ROLE_LAUNCH,
    ROLE_ENQUEUE,
    ROLE_EXCHANGE, /* An enqueue that hands data to or from the host. */
    ROLE_INSPECT,  /* Asks for an event's times. */
    ROLE_SET_ARGUMENT,
    ROLE_RETAIN,
    ROLE_RELEASE,
};

struct function {
    int32_t role;
    int32_t blocking_at, event_at; /* Places among its arguments, or -1. */
    int64_t count, total_ns, least_ns, most_ns;
    int64_t events; /* That it gave to the application. */
};

struct durations {
    int64_t first[EXACT_UP_TO];
    int64_t steps[STEPS];
};

/* The last clSetKernelArg of a kernel's argument. It points into a batch, so those must stay mapped. */
struct argument {
    const uint8_t *packed;
    uint32_t size, kernel, index;
    int64_t repeats;
};

struct rhythm {
    uint32_t thread;
    uint32_t launches;  /* Since the last wait. */
    uint32_t exchanged; /* Since the last wait. */
    uint32_t suspect;   /* The function, plus 1, of a wait that nothing has needed yet. */
    uint64_t drained;   /* A queue that is known to be empty. */
};

/* Starts zeroed, but for the arrays by object and each function's first three fields. */
struct scan {
    int32_t *references; /* Retains less releases, by object. */
    uint8_t *varied;     /* Whether an argument of that kernel object ever changed. */
    int64_t objects, event_references;
    int64_t repeated_arguments, repeated_argument_ns;
    int64_t waits_between_launches, waits_on_nothing, waits_on_nothing_ns;
    uint32_t needless_function;
    struct rhythm rhythms[THREAD_SLOTS];
    struct argument arguments[ARGUMENT_SLOTS];
    struct function functions[MOST_FUNCTIONS];
    struct durations durations[MOST_FUNCTIONS];
};

/* Columns of `calls`, which Arrow has validated. `codes` maps `function` into the scan's `functions`. */
struct calls {
    int64_t rows;
    const int16_t *function, *codes;
    const uint32_t *thread;
    const int64_t *start_ns, *duration_ns;
    const int32_t *result, *offsets;
    const uint8_t *arguments;
};

struct scanned {
    int64_t last_ns; /* When the last of them ended. */
    int64_t failures, blocked;
};

/* `blocked_rows` gets the calls that built or waited, and needs room for all. */
struct scanned clprof_scan_calls(struct scan *scan, const struct calls *calls, int32_t *blocked_rows);

struct interval {
    int64_t start_ns, end_ns;
};

struct united {
    int64_t settled_ns; /* The length of the union's intervals that end by the horizon. */
    int64_t open;       /* How many others there are. */
};

/* Unites calls with `old`, both in order of their starts. `open` needs room for all of both. */
struct united clprof_unite(const struct interval *old, int64_t old_count, const int64_t *start_ns,
                           const int64_t *duration_ns, int64_t rows, int64_t horizon_ns,
                           struct interval *open);

#pragma GCC visibility pop

#endif
