/* The recording of a process, from its first OpenCL call through forks to its exit. */
#pragma once

#include <stdatomic.h>

#include "api/route.h"
#include "base/compiler.h"

/* Begins the recording unless that was tried before; returns whether the process is being recorded. */
bool lifetime_begin(enum injection injection);
bool lifetime_is_recording(void);

/* Exit handlers run last to first, and drivers add theirs as they go: with a context, with a build, or with
 * the next command. This puts the layer's first again. */
void lifetime_renew_exit_handler(bool again_at_enqueue);

extern atomic_bool lifetime_renews_at_enqueue;

static inline void lifetime_after_enqueue(void) {
    if (UNLIKELY(atomic_load_explicit(&lifetime_renews_at_enqueue, memory_order_relaxed)))
        lifetime_renew_exit_handler(false);
}
