/* A loader layer that plays a driver with an exit handler, after which it must not be asked about events. It
 * registers the handler with its first context or its first launch, as TEST_HANDLER_AT says. */
#include "host.h"

#include <CL/cl_layer.h>
#include <stdbool.h>

static cl_icd_dispatch own;
static const cl_icd_dispatch *driver;
static bool is_registered, has_exited;

static void on_exit_handler(void) {
    has_exited = true;
}

static void reached(const char *moment) {
    if (!is_registered && strcmp(getenv("TEST_HANDLER_AT"), moment) == 0) {
        is_registered = atexit(on_exit_handler) == 0;
    }
}

static cl_int event_info(cl_event event, cl_event_info name, size_t room, void *value, size_t *size) {
    if (has_exited) {
        abort();
    }
    return driver->clGetEventInfo(event, name, room, value, size);
}

static cl_int context_info(cl_context context, cl_context_info name, size_t room, void *value, size_t *size) {
    reached("context");
    return driver->clGetContextInfo(context, name, room, value, size);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint count, const cl_event *list,
                     cl_event *event) {
    reached("launch");
    return driver->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, list,
                                          event);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
    (void)size;
    if (name != CL_LAYER_API_VERSION || room < sizeof(cl_layer_api_version)) {
        return CL_INVALID_VALUE;
    }
    *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *next, cl_uint *own_count,
                   const cl_icd_dispatch **table) {
    (void)count;
    driver = next;
    own.clGetEventInfo = event_info;
    own.clGetContextInfo = context_info;
    own.clEnqueueNDRangeKernel = launch;
    *own_count = sizeof own / sizeof(void *);
    *table = &own;
    return CL_SUCCESS;
}
