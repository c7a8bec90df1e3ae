#include "checkpoint/read_only.h"

#include <stdlib.h>
#include <string.h>

/* OpenCL promises the qualifiers only under this option, and a query that fails may reach the application's
 * error callback. */
static bool has_qualifiers(const struct launch *launch) {
    const union dispatch *cl = &launch->route->cl;
    const struct object *device = launch->queue->queue.device;
    cl_program program = NULL;
    size_t size = 0;
    if (!device || !cl->clGetKernelArgInfo ||
        cl->clGetKernelInfo(launch->kernel->handle, CL_KERNEL_PROGRAM, sizeof program, &program, NULL) ||
        cl->clGetProgramBuildInfo(program, device->handle, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &size))
        return false;
    char *text = calloc(size + 1, 1);
    bool has_option =
        text &&
        !cl->clGetProgramBuildInfo(program, device->handle, CL_PROGRAM_BUILD_OPTIONS, size, text, NULL) &&
        strstr(text, "-cl-kernel-arg-info");
    free(text);
    return has_option;
}

/* Kernels do write through a `const` that they cast away, and to CL_MEM_READ_ONLY buffers, so neither counts
 * alone. To write despite both is undefined, and replay would then differ. */
static bool is_read_only(const struct launch *launch, const struct checkpoint_arguments_row *row) {
    __auto_type query = launch->route->cl.clGetKernelArgInfo;
    cl_kernel kernel = launch->kernel->handle;
    cl_uint word = 0;
    cl_ulong bits = 0;
    if (row->kind == CHECKPOINT_ARGUMENTS_KIND_IMAGE) {
        return !query(kernel, row->index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof word, &word, NULL) &&
               word == CL_KERNEL_ARG_ACCESS_READ_ONLY;
    }
    if (row->kind != CHECKPOINT_ARGUMENTS_KIND_BUFFER ||
        query(kernel, row->index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof word, &word, NULL))
        return false;
    return word == CL_KERNEL_ARG_ADDRESS_CONSTANT ||
           (row->flags.value & CL_MEM_READ_ONLY &&
            !query(kernel, row->index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof bits, &bits, NULL) &&
            bits & CL_KERNEL_ARG_TYPE_CONST);
}

void read_only_mark_regions(struct capture *capture, const struct launch *launch) {
    if (capture->region_count == 0 || !has_qualifiers(launch))
        return;
    for (cl_uint index = 0; index < capture->region_count; index++)
        capture->regions[index].is_read_only = true;
    for (cl_uint index = 0; index < capture->argument_count; index++) {
        const struct argument *argument = &capture->arguments[index];
        if (argument->span.source && !is_read_only(launch, &argument->row))
            capture->regions[argument->row.memory.value].is_read_only = false;
    }
}
