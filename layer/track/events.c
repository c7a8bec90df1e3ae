#include "track/events.h"

#include <stdlib.h>

#include "track/queues.h"
#include "track/watch.h"

/* A bit of `references`. With it set and no other, the application's last reference is the layer's. */
static const unsigned SHARED = 1U << 31;

struct object *event_new(const struct call *call, cl_event event, uint64_t id, struct object *parent) {
    struct object *object = object_new(call, OBJECTS_KIND_EVENT, event, parent);
    if (object)
        object->id = id;
    return object;
}

void track_user_event(const struct call *call, cl_event event) {
    object_publish(event_new(call, event, thread_new_id(call->thread), call->subject));
}

void event_share(struct object *event) {
    atomic_init(&event->references, SHARED | 1);
    atomic_init(&event->event.unreported, true);
}

void event_unshare(struct object *event) {
    const struct route *route = event->route;
    cl_event handle = event->handle;
    if (atomic_fetch_and(&event->references, ~SHARED) != SHARED)
        return;
    object_drop(event);
    route->cl.clReleaseEvent(handle);
}

cl_int event_retain(const struct call *call, cl_event event) {
    unsigned references = SHARED;
    if (call->subject && atomic_compare_exchange_strong(&call->subject->references, &references, SHARED | 1))
        return CL_SUCCESS;
    cl_int result = call->route->cl.clRetainEvent(event);
    if (result == CL_SUCCESS)
        object_retained(call->subject);
    return result;
}

cl_int event_release(const struct call *call, cl_event event) {
    struct object *object = call->subject;
    unsigned references = object ? object->references : 0;
    while (references & ~SHARED &&
           !atomic_compare_exchange_weak(&object->references, &references, references - 1)) {
    }
    if (references == SHARED)
        return CL_INVALID_EVENT;
    if (references == (SHARED | 1))
        return CL_SUCCESS;
    if (references == 1)
        object_drop(object);
    return call->route->cl.clReleaseEvent(event);
}

static const struct object *queue_of(const struct object *event) {
    return event && event->parent && event->parent->kind == OBJECTS_KIND_QUEUE ? event->parent : NULL;
}

/* The application has learnt that a command has ended, which counts as a wait. */
static void observe_end(const struct call *call, cl_int status) {
    report_shared_end(call->thread, call->subject, status, clock_now_ns(&call->thread->clock));
    watch_after_status(call->thread, queue_of(call->subject));
}

struct maybe_i64 event_time(const struct route *route, cl_event event, cl_profiling_info name) {
    cl_ulong time = 0;
    bool known = route->cl.clGetEventProfilingInfo(event, name, sizeof time, &time, NULL) == CL_SUCCESS;
    return (struct maybe_i64)SOME_IF(known, (int64_t)time);
}

cl_int event_status(const struct route *route, cl_event event) {
    cl_int status = CL_QUEUED;
    cl_int result =
        route->cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return result == CL_SUCCESS ? status : result;
}

cl_int event_info(const struct call *call, cl_event event, cl_event_info name, size_t size, void *value,
                  size_t *size_out) {
    /* A proxy event may be a checkpoint's last copy, which that holds until it is stored. */
    if (call->subject && call->subject->event.timed)
        watch_before_query(call, name);
    cl_int result = call->route->cl.clGetEventInfo(event, name, size, value, size_out);
    if (result != CL_SUCCESS || !value || !call->subject)
        return result;
    if (name == CL_EVENT_COMMAND_TYPE && call->subject->event.timed)
        memcpy(value, &call->subject->event.type, sizeof(cl_command_type));
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS) {
        cl_int status = CL_QUEUED;
        memcpy(&status, value, sizeof status);
        if (status <= CL_COMPLETE)
            observe_end(call, status);
        else if (call->subject->event.timed &&
                 event_status(call->route, call->subject->event.timed) <= CL_RUNNING)
            memcpy(value, &(cl_int){CL_RUNNING}, sizeof status);
    }
    return result;
}

/* Finds the queue of an event from an extension that the layer does not know. */
static struct object *query_queue(const struct call *call, cl_event event) {
    cl_command_queue queue = NULL;
    if (event)
        call->route->cl.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    return object_find_kind(queue, OBJECTS_KIND_QUEUE);
}

cl_int event_profiling_info(const struct call *call, cl_event event, cl_profiling_info name, size_t size,
                            void *value, size_t *size_out) {
    struct object *known = call->subject;
    struct object *queue = known ? known->parent : query_queue(call, event);
    bool is_hidden = known ? known->event.profiling_hidden : queue && queue->queue.profiling_hidden;
    if (is_hidden && !queue_has_unprofiled_times(call, queue))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    cl_event timed = known && known->event.timed ? known->event.timed : event;
    return call->route->cl.clGetEventProfilingInfo(timed, name, size, value, size_out);
}

struct callback {
    event_callback function;
    void *data;
    struct object *event;
};

static void callback_end(struct callback *callback) {
    callback->event->event.callbacks--;
    object_drop(callback->event);
    free(callback);
}

/* The event's record must last as long as the callback can query it, whatever the application released. */
static void call_back(cl_event handle, cl_int status, void *data) {
    struct callback *callback = data;
    struct object *event = callback->event;
    struct thread *thread = thread_current(event->route->injection);
    cl_int outer_status = thread ? thread->callback_status : CL_COMPLETE;
    event->event.running_callbacks++;
    if (thread) {
        if (status <= CL_COMPLETE)
            report_shared_end(thread, event, status, clock_now_ns(&thread->clock));
        if (status == CL_COMPLETE)
            watch_in_callback(thread, queue_of(event), event);
        thread->callbacks++;
        thread->callback_status = status;
    }
    callback->function(handle, status, callback->data);
    if (thread) {
        thread->callbacks--;
        thread->callback_status = outer_status;
    }
    event->event.running_callbacks--;
    callback_end(callback);
}

cl_int event_set_callback(const struct call *call, cl_event event, cl_int status, event_callback function,
                          void *data) {
    struct callback *callback = call->subject && function ? malloc(sizeof *callback) : NULL;
    if (!callback)
        return call->route->cl.clSetEventCallback(event, status, function, data);
    *callback = (struct callback){function, data, object_hold(call->subject)};
    call->subject->event.callbacks++;
    cl_int result = call->route->cl.clSetEventCallback(event, status, call_back, callback);
    if (result != CL_SUCCESS)
        callback_end(callback);
    return result;
}

void events_after_wait(const struct call *call, cl_uint count, const cl_event *events) {
    if (call->result == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        watch_poll_all(call->thread);
    for (cl_uint index = 0; call->result == CL_SUCCESS && index < count; index++) {
        struct object *event = object_find_kind(events[index], OBJECTS_KIND_EVENT);
        if (event)
            report_shared_end(call->thread, event, CL_COMPLETE, call->end_ns);
        watch_after_wait(call, queue_of(event), event ? event->created_ns : 0);
    }
}
