/* Clocks that are wrong in the ways that drivers' clocks have been. */
#include "driver.h"

#define FAR_OFF_NS 7000000000000000ULL
#define ONE_IN_200_PPM 5000

static cl_int event_time(cl_event event, cl_profiling_info name, size_t room, void *value, size_t *size_ret) {
    if (twisted("reversed-times") && name >= CL_PROFILING_COMMAND_QUEUED &&
        name <= CL_PROFILING_COMMAND_END) {
        name = CL_PROFILING_COMMAND_QUEUED + CL_PROFILING_COMMAND_END - name;
    }
    cl_int error = pocl_functions.clGetEventProfilingInfo(event, name, room, value, size_ret);
    cl_ulong *time = value;
    if (error || !time) {
        return error;
    }
    if (twisted("drifting-clock")) {
        *time += FAR_OFF_NS + *time / ONE_IN_200_PPM;
    } else if (twisted("zero-times")) {
        *time = 0;
    } else if (twisted("constant-times")) {
        *time = 1000000 + 1000 * (name - CL_PROFILING_COMMAND_QUEUED);
    }
    return CL_SUCCESS;
}

static cl_int host_timer(cl_device_id device, cl_ulong *host) {
    (void)device;
    *host = 42;
    return CL_SUCCESS;
}

static cl_int both_timers(cl_device_id device, cl_ulong *on_device, cl_ulong *host) {
    *on_device = FAR_OFF_NS / 2;
    return host_timer(device, host);
}

static cl_command_queue refused(cl_int *error) {
    if (error) {
        *error = CL_INVALID_QUEUE_PROPERTIES;
    }
    return NULL;
}

static cl_command_queue queue_from_flags(cl_context context, cl_device_id device,
                                         cl_command_queue_properties flags, cl_int *error) {
    if (flags & CL_QUEUE_PROFILING_ENABLE) {
        return refused(error);
    }
    return pocl_functions.clCreateCommandQueue(context, device, flags, error);
}

static cl_command_queue queue_from_list(cl_context context, cl_device_id device,
                                        const cl_queue_properties *list, cl_int *error) {
    for (const cl_queue_properties *pair = list; pair && pair[0]; pair += 2) {
        if (pair[0] == CL_QUEUE_PROPERTIES && (pair[1] & CL_QUEUE_PROFILING_ENABLE)) {
            return refused(error);
        }
    }
    return pocl_functions.clCreateCommandQueueWithProperties(context, device, list, error);
}

void install_clock(cl_icd_dispatch *table) {
    table->clGetEventProfilingInfo = event_time;
    if (twisted("drifting-clock")) {
        table->clGetHostTimer = host_timer;
        table->clGetDeviceAndHostTimer = both_timers;
    }
    if (twisted("refuse-profiling")) {
        table->clCreateCommandQueue = queue_from_flags;
        table->clCreateCommandQueueWithProperties = queue_from_list;
    }
}
