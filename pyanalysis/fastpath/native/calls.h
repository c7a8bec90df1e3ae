/* The loops that run over every call. library.py gives this file to cffi, less its directives. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(default)

/* The first two are as in histogram.py: a step is a float's exponent and seven bits of its mantissa. */
enum { EXACT_UP_TO = 4096, FIRST_STEP = 0x3F80, STEPS = 8066 };
enum { MAX_FUNCTIONS = 384, ARGUMENT_SLOTS = 4096, THREAD_SLOTS = 64 };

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

struct description {
    int16_t code; /* Its place in the scan's `functions`. */
    int8_t role;
    int8_t blocking_at, event_at; /* Places among its arguments, or -1. */
    int8_t event_is_last;
    int16_t may_block;
};

/* A batch of `calls` that Arrow has validated, never empty. `function` indexes `descriptions`. */
struct calls {
    int64_t rows;
    const struct description *descriptions;
    const int16_t *function;
    const uint32_t *thread;
    const int64_t *start_ns, *duration_ns;
    const int32_t *result, *offsets;
    const uint8_t *arguments;
};

struct function {
    int64_t total_ns, min_ns, max_ns, blocked_ns;
    int64_t events; /* That it gave to the application. */
    int64_t kept;
    int64_t first_ns[EXACT_UP_TO];
    int64_t steps[STEPS]; /* How many calls took that long. */
};

/* The last clSetKernelArg of a kernel's argument. It points into a batch, so those must stay mapped. */
struct argument {
    const uint8_t *packed;
    uint32_t size, kernel, index;
    int64_t repeats;
};

struct thread_state {
    uint32_t thread;
    uint32_t launches;      /* Since the last wait. */
    uint32_t exchanged;     /* Since the last wait. */
    uint32_t unneeded_wait; /* The function, plus 1, of a wait that nothing has needed yet. */
    uint64_t empty_queue;   /* A queue that is known to be empty. */
};

/* Starts zeroed, but for the arrays by object. */
struct scan {
    int32_t *references; /* Retains less releases, by object. */
    uint8_t *varied;     /* Whether an argument of that kernel object ever changed. */
    int64_t objects, event_references;
    int64_t invalid_calls; /* Calls whose times cannot be true. No loop counts them. */
    int64_t repeated_arguments, repeated_argument_ns;
    int64_t waits_between_launches, empty_queue_waits, empty_queue_wait_ns;
    uint32_t needless_function;
    struct thread_state threads[THREAD_SLOTS];
    struct argument arguments[ARGUMENT_SLOTS];
    struct function functions[MAX_FUNCTIONS];
};

/* Sets `has_rare` for each batch that holds a call that failed or built. */
void clprof_scan_calls(struct scan *scan, const struct calls *batches, int64_t count, uint8_t *has_rare);
/* Lists those calls, and gives their number. `rows` needs room for all. */
int64_t clprof_rare_calls(const struct calls *batch, int32_t *rows);

/* How long any thread was in a call, in one that blocked, and in one that built. */
enum depth { DEPTH_INSIDE, DEPTH_BLOCKED, DEPTH_BUILDING, DEPTHS };

struct cover {
    int64_t first_ns, last_ns;
    int64_t covered_ns[DEPTHS];
};

/* Gives 0 if memory ran out. With no calls, `first_ns` is after `last_ns`. */
int clprof_cover_calls(struct cover *cover, const struct calls *batches, int64_t count);

#pragma GCC visibility pop
