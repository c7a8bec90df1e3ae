/* Clocks that are wrong in the ways that drivers' clocks have been, and one that no load can sway. */
#include "driver.h"

#include <pthread.h>

#define FAR_OFF_NS 7000000000000000ULL
#define ONE_IN_200_PPM 5000

enum { NS_PER_US = 1000, KEPT_LAUNCHES = 4096 };

static struct {
    pthread_mutex_t lock;
    cl_uint item_us;
    size_t count;
    struct {
        cl_event event;
        cl_ulong duration_us;
    } launches[KEPT_LAUNCHES];
} stated = {.lock = PTHREAD_MUTEX_INITIALIZER};

static cl_int note_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    if (value && size == sizeof stated.item_us) {
        memcpy(&stated.item_us, value, size);
    }
    return pocl_functions.clSetKernelArg(kernel, index, size, value);
}

static cl_int note_launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                          const size_t *global, const size_t *local, cl_uint waits, const cl_event *wait_list,
                          cl_event *event) {
    cl_int error = pocl_functions.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                         waits, wait_list, event);
    if (!error && event) {
        pthread_mutex_lock(&stated.lock);
        size_t at = stated.count++ % KEPT_LAUNCHES;
        stated.launches[at].event = *event;
        stated.launches[at].duration_us = global[0] * stated.item_us;
        pthread_mutex_unlock(&stated.lock);
    }
    return error;
}

/* The search starts at the latest launch, since PoCL reuses the addresses of released events. */
static cl_ulong stated_ns(cl_event event) {
    cl_command_type type = 0;
    cl_ulong duration_us = 0;
    pocl_functions.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    pthread_mutex_lock(&stated.lock);
    for (size_t at = stated.count; type == CL_COMMAND_NDRANGE_KERNEL && at-- > 0;) {
        if (stated.launches[at % KEPT_LAUNCHES].event == event) {
            duration_us = stated.launches[at % KEPT_LAUNCHES].duration_us;
            break;
        }
    }
    pthread_mutex_unlock(&stated.lock);
    return NS_PER_US * (duration_us ? duration_us : 1);
}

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
    } else if (twisted("stated-times") && name >= CL_PROFILING_COMMAND_END) {
        error = pocl_functions.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, room, time, NULL);
        *time += stated_ns(event);
    }
    return error;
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
    if (twisted("stated-times")) {
        table->clSetKernelArg = note_argument;
        table->clEnqueueNDRangeKernel = note_launch;
    }
    if (twisted("refuse-profiling")) {
        table->clCreateCommandQueue = queue_from_flags;
        table->clCreateCommandQueueWithProperties = queue_from_list;
    }
}
