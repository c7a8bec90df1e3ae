#include "change/pose.h"

#include <stdlib.h>

#include "base/files.h"
#include "track/devices.h"

enum { AXES = 3, NAME_BYTES = 64, DEDICATED_LOCAL_MEMORY = 1 };

/* In the order of pyanalysis/architectures/pose.py. */
enum limit {
    DEVICE_ITEMS,
    KERNEL_ITEMS,
    AXIS_ITEMS,
    LOCAL_BYTES = AXIS_ITEMS + AXES,
    WAVE_ITEMS,
    LIMIT_COUNT
};

static char architecture[NAME_BYTES];
static size_t limits[LIMIT_COUNT];

static bool read_limits(const char *text) {
    for (size_t index = 0; index < LIMIT_COUNT; index++) {
        char *rest = NULL;
        if (*text != ',' || !(limits[index] = strtoull(text + 1, &rest, 10)))
            return false;
        text = rest;
    }
    return !*text;
}

void pose_load(void) {
    const char *text = option_text("CLPROF_POSE");
    if (!text)
        return;
    size_t length = strcspn(text, ",");
    if (length && length < sizeof architecture && read_limits(text + length))
        posed_architecture = memcpy(architecture, text, length);
    else
        print_warning("CLPROF_POSE is ignored: take its value from `clprof env --pose ARCH`.");
}

/* Every device is now a GPU, and none is anything else. */
static bool matches_nothing(cl_device_type type) {
    return posed_architecture && type &&
           !(type & ~(cl_device_type)(CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_ACCELERATOR));
}

static cl_device_type widened(cl_device_type type) {
    return posed_architecture && type & CL_DEVICE_TYPE_GPU && type <= CL_DEVICE_TYPE_ALL ? CL_DEVICE_TYPE_ALL
                                                                                         : type;
}

cl_int pose_device_ids(const struct call *call, cl_platform_id platform, cl_device_type type,
                       cl_uint capacity, cl_device_id *devices, cl_uint *count) {
    if (!matches_nothing(type))
        return call->route->cl.clGetDeviceIDs(platform, widened(type), capacity, devices, count);
    if (count)
        *count = 0;
    return CL_DEVICE_NOT_FOUND;
}

cl_context pose_context(const struct call *call, const cl_context_properties *properties, cl_device_type type,
                        context_error_callback notify, void *data, cl_int *error) {
    if (!matches_nothing(type))
        return call->route->cl.clCreateContextFromType(properties, widened(type), notify, data, error);
    *error = CL_DEVICE_NOT_FOUND;
    return NULL;
}

/* An answer of 64-bit numbers, which need not be aligned, never promises more than the device's own. */
static void cap(void *value, size_t size, const size_t *posed, size_t count) {
    for (size_t index = 0; index < smaller(count, size / sizeof *posed); index++) {
        char *at = (char *)value + index * sizeof *posed;
        size_t own = 0;
        memcpy(&own, at, sizeof own);
        own = smaller(own, posed[index]);
        memcpy(at, &own, sizeof own);
    }
}

static void put(void *value, size_t size, const void *content, size_t content_size) {
    if (size == content_size)
        memcpy(value, content, size);
}

static size_t device_multiple(const struct call *call, cl_device_id device) {
    size_t own_limit = limits[WAVE_ITEMS];
    call->route->cl.clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof own_limit, &own_limit,
                                    NULL);
    return smaller(own_limit, limits[WAVE_ITEMS]);
}

static bool is_gpu(const struct call *call, cl_device_id device) {
    cl_device_type type = 0;
    call->route->cl.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    return type & CL_DEVICE_TYPE_GPU;
}

void pose_device_info(const struct call *call, cl_device_id device, cl_device_info name, void *value,
                      size_t size) {
    if (!posed_architecture)
        return;
    if (name == CL_DEVICE_TYPE)
        put(value, size, &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
    /* A program that saw a GPU of the CPU's maker would use that maker's own build options. */
    else if (name == CL_DEVICE_VENDOR_ID && !is_gpu(call, device))
        put(value, size, &(cl_uint){0}, sizeof(cl_uint));
    else if (name == CL_DEVICE_LOCAL_MEM_TYPE)
        put(value, size, &(cl_uint){DEDICATED_LOCAL_MEMORY}, sizeof(cl_uint));
    else if (name == CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)
        put(value, size, &(size_t){device_multiple(call, device)}, sizeof(size_t));
    else if (name == CL_DEVICE_MAX_WORK_GROUP_SIZE)
        cap(value, size, &limits[DEVICE_ITEMS], 1);
    else if (name == CL_DEVICE_MAX_WORK_ITEM_SIZES)
        cap(value, size, &limits[AXIS_ITEMS], AXES);
    else if (name == CL_DEVICE_LOCAL_MEM_SIZE)
        cap(value, size, &limits[LOCAL_BYTES], 1);
}

void pose_kernel_info(const struct call *call, cl_kernel kernel, cl_device_id device,
                      cl_kernel_work_group_info name, void *value, size_t size) {
    const union dispatch *cl = &call->route->cl;
    if (!posed_architecture)
        return;
    if (name == CL_KERNEL_WORK_GROUP_SIZE) {
        /* As under ROCm, a kernel may require more than the device's limit. */
        size_t required[AXES] = {0};
        cl->clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required,
                                     required, NULL);
        size_t items = required[0] * required[1] * required[2];
        cap(value, size, items > limits[KERNEL_ITEMS] ? &items : &limits[KERNEL_ITEMS], 1);
    } else if (name == CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE) {
        size_t own_limit = limits[WAVE_ITEMS];
        cl->clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof own_limit, &own_limit,
                                     NULL);
        put(value, size, &(size_t){smaller(own_limit, limits[WAVE_ITEMS])}, sizeof(size_t));
    }
}
