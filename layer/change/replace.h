/* `--replace`. The application's program is built as it asked, so its source, options and binaries stay its
 * own. Only its kernels come from a second program, the substitute. */
#pragma once

#include "change/plan.h"
#include "track/calls.h"

/* Reads the trace's plan. If there is one, it sets `replace_hooks`. */
void replace_load(void);

/* Points `global` and `local` at the sizes to launch. Returns an error if the kernel must not run. */
cl_int replace_launch(cl_kernel handle, cl_uint dimensions, const size_t *origin, const size_t **global,
                      const size_t **local);
cl_int replace_task(cl_kernel kernel);

/* Corrects the driver's answer to CL_KERNEL_PROGRAM. */
void replace_kernel_program(const struct object *kernel, cl_program *answer);
