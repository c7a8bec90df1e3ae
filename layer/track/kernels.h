/* Kernels, and which of their launches are timed. */
#pragma once

#include "track/calls.h"

/* --replace may exchange the handles. */
void track_kernels(struct call *call, cl_kernel *kernels, size_t count);
void track_clone(const struct call *call, cl_kernel clone);

/* With --time-every N: a kernel's first launch, then one at random from each N that follow. */
bool kernel_is_sampled(const struct object *kernel);
