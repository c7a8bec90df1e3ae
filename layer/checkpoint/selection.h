/* Which launches get a checkpoint. */
#pragma once

#include "checkpoint/history.h"

struct choice {
    bool take;
    int64_t launch_index;
    /* Empty under a launch count. */
    struct decision decision;
};

void selection_start(void);
struct choice selection_choose(const struct launch *launch, struct bindings *bindings);
/* The driver refused the launch, so it does not count. This frees its pick, if it has one. */
void selection_rejected(const struct launch *launch, struct bindings *bindings, struct pick *pick);
void selection_forked(void);
