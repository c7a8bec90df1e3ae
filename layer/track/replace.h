/* `--replace`. The application's program is built as it asked, so its source, options and binaries stay its
 * own. Only its kernels come from a second program, the substitute. Call these only where there is a `plan`.
 */
#pragma once

#include "track/calls.h"
#include "track/plan.h"

/* Exchanges a new kernel of the call's program for the substitute's, and sets its `build` to what it came
 * from. Returns the rule for its launches, or NULL if it stays as it is. */
struct rule *replace_kernel(struct call *call, cl_kernel *kernel, const char *name, struct build *build);

/* Points `global` and `local` at the sizes to launch. Returns an error if the kernel must not run. */
cl_int replace_launch(cl_kernel handle, cl_uint dimensions, const size_t *origin, const size_t **global,
                      const size_t **local);
cl_int replace_task(cl_kernel kernel);

/* Corrects the driver's answer to CL_KERNEL_PROGRAM. */
void replace_kernel_program(const struct object *kernel, cl_program *answer);

void replace_release(struct object *program);
