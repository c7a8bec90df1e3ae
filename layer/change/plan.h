/* What `--replace` asks for. The launcher leaves it in the trace, so it reaches every process that records
 * there.
 *
 * pyanalysis/replacing/plan.py writes these structures. An offset counts from the file's start; 0 is none. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uint64_t plan_offset;

/* How to build a program. Without `link_options` it has one unit; a unit without options takes the
 * original's. */
struct recipe {
    plan_offset link_options;
    uint64_t unit_count;
    struct {
        plan_offset source;
        plan_offset options;
    } units[];
};

/* A shape, and what is launched in its place. Sizes that are not given are 0. */
struct resize {
    size_t global[3];
    size_t local[3];
    size_t new_global[3];
    size_t new_local[3];
    uint64_t argument_count;
    plan_offset arguments; /* struct local_argument */
};

struct local_argument {
    uint64_t index;
    uint64_t bytes;
};

/* What to do with the kernels of one program. The first rule that fits a kernel holds. */
struct rule {
    /* One of the program's hashes: `code_hash`, or its build's `content` or `content_and_options`. */
    uint64_t key;
    /* None for every kernel. */
    plan_offset kernel;
    /* The replacement that it belongs to, from 1. */
    uint64_t number;
    plan_offset recipe;
    uint64_t resize_count;
    plan_offset resizes;
    /* Whether the kernel is wrong in a shape that `resizes` lacks, and whether it is with a global offset. */
    uint64_t needs_known_shape;
    uint64_t needs_zero_offset;
    /* A bit for each thing that this process has noted of it. */
    _Atomic uint64_t noted;
};

struct plan {
    /* Of all that follows. */
    uint64_t hash;
    /* A text from which on a source differs from run to run. */
    plan_offset suffix;
    uint64_t rule_count;
    struct rule rules[];
};

/* NULL unless something is to be replaced. */
extern struct plan *plan;

void plan_load(void);

static inline const void *plan_at(plan_offset place) {
    return place ? (const char *)plan + place : NULL;
}
