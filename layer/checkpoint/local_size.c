#include "checkpoint/local_size.h"

#include <string.h>

enum { AXES = 3, VERSION_BYTES = 256 };

/* The larger limit holds: NVIDIA's driver launches groups beyond the kernel's, ROCm beyond the device's. */
static bool exceeds_limits(const struct launch *launch, cl_device_id device) {
    const union dispatch *cl = &launch->route->cl;
    const size_t *local = launch->range.local;
    size_t limit = 0;
    size_t kernel_limit = 0;
    size_t axis_limits[AXES] = {0};
    cl->clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
    cl->clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof axis_limits, axis_limits, NULL);
    cl->clGetKernelWorkGroupInfo(launch->kernel->handle, device, CL_KERNEL_WORK_GROUP_SIZE,
                                 sizeof kernel_limit, &kernel_limit, NULL);
    for (int axis = 0; axis < AXES; axis++)
        if (axis_limits[axis] && local[axis] > axis_limits[axis])
            return true;
    size_t items = local[0] * local[1] * local[2];
    return limit && items > limit && items > kernel_limit;
}

static bool violates_required_size(const struct launch *launch, cl_device_id device) {
    size_t required[AXES] = {0};
    launch->route->cl.clGetKernelWorkGroupInfo(
        launch->kernel->handle, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required, NULL);
    return required[0] && memcmp(required, launch->range.local, sizeof required) != 0;
}

static bool needs_uniform_groups(const union dispatch *cl, cl_device_id device) {
    static const char first_version[] = "OpenCL 1.";
    cl_bool allows_non_uniform = true;
    char version[VERSION_BYTES] = "";
    cl->clGetDeviceInfo(device, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, sizeof allows_non_uniform,
                        &allows_non_uniform, NULL);
    cl->clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version, version, NULL);
    return !allows_non_uniform || strncmp(version, first_version, sizeof first_version - 1) == 0;
}

bool local_size_is_invalid(const struct launch *launch) {
    const union dispatch *cl = &launch->route->cl;
    const struct range *range = &launch->range;
    const struct object *device = launch->queue->queue.device;
    if (!range->has_local || !device)
        return false;
    bool divides = true;
    for (int axis = 0; axis < AXES; axis++) {
        /* Some drivers take a local size of 0 for none. */
        if (!range->local[axis])
            return false;
        divides &= range->global[axis] % range->local[axis] == 0;
    }
    return exceeds_limits(launch, device->handle) || violates_required_size(launch, device->handle) ||
           (!divides && needs_uniform_groups(cl, device->handle));
}
