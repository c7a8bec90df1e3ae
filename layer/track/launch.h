/* A kernel launch on its way to the driver. */
#pragma once

#include "track/objects.h"

struct range {
    cl_uint dimensions;
    bool has_local;
    /* Beyond `dimensions`, sizes are 1 and offsets 0. */
    size_t global[3];
    size_t local[3];
    size_t offset[3];
};

struct launch {
    const struct route *route;
    /* Its rows in `commands` and `shapes`. */
    uint64_t command;
    uint32_t shape;
    struct object *queue;
    struct object *kernel;
    struct range range;
    /* What the kernel will wait for: the application's list, which the driver has not checked yet. */
    cl_uint wait_count;
    const cl_event *wait_list;
    /* Whether the application asked for an event. */
    bool wants_event;
    /* Belongs to the hooks; starts as NULL. */
    void *hook_data;
    /* Set with `hook_data`. Such a launch is timed under --time-every too. */
    bool is_checkpointed;
};
