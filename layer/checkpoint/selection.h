/* Which launches get a checkpoint. */
#pragma once

#include "checkpoint/bindings.h"
#include "track/launch.h"

struct choice {
    bool take;
    int64_t launch_index;
    /* Where the selection wants the launch's device time, whether or not it is taken; else NULL. */
    _Atomic int64_t *device_ns;
    /* What selection_rejected must undo. */
    struct kernel_record *kernel;
    struct shape_record *shape;
    uint64_t max_work_items;
    uint64_t max_bytes;
};

void selection_start(void);
struct choice selection_choose(const struct launch *launch, struct bindings *bindings);
/* The driver refused the launch, so it does not count. `choice` is NULL if it asked for nothing. */
void selection_rejected(struct bindings *bindings, const struct choice *choice);
void selection_forked(void);
