/* The CLPROF_* variables. A setuid program sees none of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct options {
    /* The trace folder as an absolute path; NULL leaves the layer idle. */
    const char *output;
    bool stacks;
    uint64_t time_every;
    uint64_t max_bytes;
};

extern struct options options;

/* Fills `options`. `output` is the value of CLPROF_OUTPUT. */
void options_load(const char *output);

/* Each takes a variable's whole name. Unset or empty gives NULL, false or `fallback`; so does a bad value,
 * after a message. */
const char *option_text(const char *name);
bool option_flag(const char *name);
uint64_t option_count(const char *name, uint64_t fallback);
/* Bytes, with an optional K, M, G or T for powers of 1,024. */
uint64_t option_size(const char *name, uint64_t fallback);
