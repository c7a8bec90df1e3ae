#include "track/queues.h"

#include <stdlib.h>
#include <time.h>

#include "api/answer.h"
#include "log/notes.h"
#include "track/devices.h"
#include "track/events.h"
#include "track/watch.h"

enum { MAX_LIST_WORDS = 64, PROBE_PAUSE_NS = 100000, PROBE_PAUSES = 2000 };

static const cl_command_queue_properties PROFILING = CL_QUEUE_PROFILING_ENABLE;

/* Queries the device first, since a refusal could reach the application's error callback. */
static bool should_add_profiling(const struct call *call, cl_device_id device,
                                 cl_command_queue_properties given) {
    cl_command_queue_properties offered = PROFILING;
    if (!call->subject || given & (PROFILING | CL_QUEUE_ON_DEVICE))
        return false;
    if (object_find_kind(device, OBJECTS_KIND_DEVICE))
        call->route->cl.clGetDeviceInfo(device, CL_DEVICE_QUEUE_PROPERTIES, sizeof offered, &offered, NULL);
    return offered & PROFILING;
}

static struct object *queue_new(const struct call *call, cl_command_queue handle, cl_device_id device,
                                cl_command_queue_properties given, bool added) {
    struct object *device_object = handle ? track_device(call, device) : NULL;
    struct object *object = object_new(call, OBJECTS_KIND_QUEUE, handle, call->subject);
    if (!object)
        return NULL;
    object->queue.device = device_object;
    object->queue.properties = given;
    object->queue.profiled = added || given & PROFILING;
    object->queue.profiling_hidden = added;
    object->queue.watch = watch_open(object->route, queue_is_in_order(&object->queue));
    if (!object->queue.profiled && !(given & CL_QUEUE_ON_DEVICE))
        note("no-profiling", object->id, 0,
             "The driver refused profiling on a queue, so its commands have no times.");
    return object;
}

cl_command_queue queue_create(const struct call *call, cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int *error) {
    cl_command_queue queue = NULL;
    if (should_add_profiling(call, device, properties))
        queue = call->route->cl.clCreateCommandQueue(context, device, properties | PROFILING, error);
    bool added = queue != NULL;
    if (!added)
        queue = call->route->cl.clCreateCommandQueue(context, device, properties, error);
    object_publish(queue_new(call, queue, device, properties, added));
    return queue;
}

struct property_list {
    /* The application's words, with the final 0; none for NULL. */
    size_t count;
    bool is_too_long;
    cl_command_queue_properties given;
    cl_queue_properties profiled[MAX_LIST_WORDS + 3];
};

static struct property_list read_list(const cl_queue_properties *list) {
    struct property_list read = {0};
    bool has_flags = false;
    size_t end = 0;
    for (; list && list[end] && end < MAX_LIST_WORDS; end += 2) {
        bool is_flags = list[end] == CL_QUEUE_PROPERTIES;
        has_flags |= is_flags;
        read.given |= is_flags ? list[end + 1] : 0;
        read.profiled[end] = list[end];
        read.profiled[end + 1] = list[end + 1] | (is_flags ? PROFILING : 0);
    }
    if (!has_flags) {
        read.profiled[end] = CL_QUEUE_PROPERTIES;
        read.profiled[end + 1] = PROFILING;
    }
    read.count = list ? end + 1 : 0;
    read.is_too_long = list && list[end];
    return read;
}

static void keep_list(struct queue *queue, const cl_queue_properties *list, size_t count) {
    queue->list = count ? malloc(count * sizeof *list) : NULL;
    queue->list_bytes = queue->list ? count * sizeof *list : 0;
    queue->list_replaced = true;
    if (queue->list)
        memcpy(queue->list, list, queue->list_bytes);
}

cl_command_queue queue_create_from_list(const struct call *call, cl_context context, cl_device_id device,
                                        const cl_queue_properties *list, cl_int *error) {
    const union dispatch *cl = &call->route->cl;
    bool is_core = call->function == FUNCTION_clCreateCommandQueueWithProperties;
    __typeof__(cl->clCreateCommandQueueWithProperties) create =
        is_core ? cl->clCreateCommandQueueWithProperties : cl->clCreateCommandQueueWithPropertiesKHR;
    struct property_list read = read_list(list);
    cl_command_queue queue = NULL;
    if (!read.is_too_long && should_add_profiling(call, device, read.given))
        queue = create(context, device, read.profiled, error);
    bool added = queue != NULL;
    if (!added)
        queue = create(context, device, list, error);
    struct object *object = queue_new(call, queue, device, read.given, added);
    if (object && added)
        keep_list(&object->queue, list, read.count);
    object_publish(object);
    return queue;
}

/* Some drivers give an empty list back and others give nothing, so a temporary queue with the application's
 * own list is queried. */
static bool keeps_empty_list(const union dispatch *cl, const struct object *queue) {
    size_t size = 1;
    if (!cl->clCreateCommandQueueWithProperties || !queue->parent || !queue->queue.device)
        return true;
    cl_command_queue plain = cl->clCreateCommandQueueWithProperties(
        queue->parent->handle, queue->queue.device->handle, queue->queue.list, NULL);
    if (plain) {
        cl->clGetCommandQueueInfo(plain, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &size);
        cl->clReleaseCommandQueue(plain);
    }
    return size != 0;
}

/* Where a driver's events hold their queue, a proxy event and the launch behind it hold it twice. */
static void hide_proxy_events(const struct object *queue, void *answered) {
    cl_uint count = 0;
    cl_uint proxy_events = queue->queue.proxy_events;
    memcpy(&count, answered, sizeof count);
    count -= count >= queue->references + 2 * proxy_events ? proxy_events : 0;
    memcpy(answered, &count, sizeof count);
}

cl_int queue_info(const struct call *call, cl_command_queue queue, cl_command_queue_info name, size_t size,
                  void *value, size_t *size_out) {
    const struct queue *known = call->subject ? &call->subject->queue : NULL;
    watch_before_query(call, name);
    if (known && known->list_replaced && name == CL_QUEUE_PROPERTIES_ARRAY) {
        size_t real_size = 0;
        cl_int result = call->route->cl.clGetCommandQueueInfo(queue, name, 0, NULL, &real_size);
        /* A driver that keeps no list has nothing to hide. */
        if (result == CL_SUCCESS && real_size) {
            bool is_empty = known->list && !known->list[0];
            size_t bytes =
                is_empty && !keeps_empty_list(&call->route->cl, call->subject) ? 0 : known->list_bytes;
            return answer(known->list, bytes, size, value, size_out);
        }
    }
    cl_int result = call->route->cl.clGetCommandQueueInfo(queue, name, size, value, size_out);
    if (result == CL_SUCCESS && value && known && known->profiling_hidden && name == CL_QUEUE_PROPERTIES)
        *(uint8_t *)value &= (uint8_t)~PROFILING;
    if (result == CL_SUCCESS && value && known && name == CL_QUEUE_REFERENCE_COUNT)
        hide_proxy_events(call->subject, value);
    return result;
}

cl_int queue_set_property(const struct call *call, cl_command_queue queue,
                          cl_command_queue_properties properties, cl_bool enable,
                          cl_command_queue_properties *old) {
    struct queue *known = call->subject && call->subject->queue.profiled ? &call->subject->queue : NULL;
    cl_command_queue_properties kept = known && !enable ? PROFILING : 0;
    cl_int result = call->route->cl.clSetCommandQueueProperty(queue, properties & ~kept, enable, old);
    if (result != CL_SUCCESS || !known)
        return result;
    if (old && known->profiling_hidden)
        *old &= ~PROFILING;
    if (properties & PROFILING)
        known->profiling_hidden = !enable;
    return result;
}

/* Never waits for long: the device may be busy with a kernel that waits for the host. */
static bool completes_soon(const struct route *route, cl_event event) {
    for (int pauses = 0; pauses < PROBE_PAUSES && event_status(route, event) > CL_COMPLETE; pauses++)
        nanosleep(&(struct timespec){.tv_nsec = PROBE_PAUSE_NS}, NULL);
    return event_status(route, event) == CL_COMPLETE;
}

static bool probe_unprofiled_times(const struct route *route, cl_context context, cl_device_id device) {
    const union dispatch *cl = &route->cl;
    cl_command_queue plain = cl->clCreateCommandQueue(context, device, 0, NULL);
    cl_event marker = NULL;
    cl_ulong time = 0;
    if (!plain)
        return false;
    bool given = !cl->clEnqueueMarker(plain, &marker) && !cl->clFlush(plain) &&
                 completes_soon(route, marker) &&
                 !cl->clGetEventProfilingInfo(marker, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
    if (marker)
        cl->clReleaseEvent(marker);
    cl->clReleaseCommandQueue(plain);
    return given;
}

bool queue_has_unprofiled_times(const struct call *call, struct object *queue) {
    struct object *device = queue ? queue->queue.device : NULL;
    if (!device || !queue->parent)
        return false;
    if (device->unprofiled_times == UNPROFILED_TIMES_UNKNOWN && !call->thread->callbacks)
        device->unprofiled_times = probe_unprofiled_times(call->route, queue->parent->handle, device->handle)
                                       ? UNPROFILED_TIMES_GIVEN
                                       : UNPROFILED_TIMES_REFUSED;
    return device->unprofiled_times == UNPROFILED_TIMES_GIVEN;
}

void track_command_buffer(const struct call *call, cl_command_buffer_khr buffer,
                          const cl_command_queue *queues) {
    struct object *queue = queues ? object_find_kind(queues[0], OBJECTS_KIND_QUEUE) : NULL;
    object_publish(object_new(call, OBJECTS_KIND_COMMAND_BUFFER, buffer, queue));
}

struct object *command_buffer_queue(cl_command_buffer_khr buffer, cl_uint count,
                                    const cl_command_queue *queues) {
    if (count && queues)
        return object_find_kind(queues[0], OBJECTS_KIND_QUEUE);
    struct object *object = object_find_kind(buffer, OBJECTS_KIND_COMMAND_BUFFER);
    return object ? object->parent : NULL;
}
