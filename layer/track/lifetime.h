/* The recording of a process, from its first OpenCL call through forks to its exit. */
#pragma once

#include "api/route.h"

/* Begins the recording unless that was tried before; returns whether the process is being recorded. */
bool lifetime_begin(enum injection injection);
bool lifetime_is_recording(void);

/* Exit handlers run last to first, and drivers add theirs as they go. This puts the layer's first again. */
void lifetime_renew_exit_handler(void);
