#include "checkpoint/groups.h"

#include <string.h>

enum { AXES = 3, VERSION_BYTES = 256 };

/* The kernel's own limit is not asked for: NVIDIA's driver launches larger groups than it gives. */
static bool exceeds_device(const union dispatch *cl, cl_device_id device, const size_t *local) {
    size_t most = 0;
    size_t longest[AXES] = {0};
    cl->clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof most, &most, NULL);
    cl->clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof longest, longest, NULL);
    for (int axis = 0; axis < AXES; axis++) {
        if (longest[axis] && local[axis] > longest[axis]) {
            return true;
        }
    }
    return most && local[0] * local[1] * local[2] > most;
}

static bool defies_attribute(const struct launch *launch, cl_device_id device) {
    size_t required[AXES] = {0};
    launch->route->cl.clGetKernelWorkGroupInfo(
        launch->kernel->handle, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required, NULL);
    return required[0] && memcmp(required, launch->range.local, sizeof required) != 0;
}

static bool needs_whole_groups(const union dispatch *cl, cl_device_id device) {
    static const char first_version[] = "OpenCL 1.";
    cl_bool allows_parts = true;
    char version[VERSION_BYTES] = "";
    cl->clGetDeviceInfo(device, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, sizeof allows_parts, &allows_parts,
                        NULL);
    cl->clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version, version, NULL);
    return !allows_parts || strncmp(version, first_version, sizeof first_version - 1) == 0;
}

bool groups_are_illegal(const struct launch *launch) {
    const union dispatch *cl = &launch->route->cl;
    const struct range *range = &launch->range;
    const struct object *device = launch->queue->queue.device;
    if (!range->has_local || !device) {
        return false;
    }
    bool divides = true;
    for (int axis = 0; axis < AXES; axis++) {
        /* Some drivers take a local size of 0 for none. */
        if (!range->local[axis]) {
            return false;
        }
        divides &= range->global[axis] % range->local[axis] == 0;
    }
    return exceeds_device(cl, device->handle, range->local) || defies_attribute(launch, device->handle) ||
           (!divides && needs_whole_groups(cl, device->handle));
}
