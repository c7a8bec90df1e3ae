/* The events that the application holds.
 *
 * The layer takes no reference of its own to one that it watches, as the application could see the count. It
 * shares the application's: the last release is deferred until the layer is done with the event. */
#pragma once

#include "track/calls.h"

/* Makes an event's record without publishing it. */
struct object *event_new(const struct call *call, cl_event event, uint64_t id, struct object *parent);
void track_user_event(const struct call *call, cl_event event);

/* Sharing begins before the event is published. */
void event_share(struct object *event);
void event_unshare(struct object *event);

/* The event's execution status, or the query's error. */
cl_int event_status(const struct route *route, cl_event event);
struct maybe_i64 event_time(const struct route *route, cl_event event, cl_profiling_info name);

cl_int event_retain(const struct call *call, cl_event event);
cl_int event_release(const struct call *call, cl_event event);
cl_int event_info(const struct call *call, cl_event event, cl_event_info name, size_t size, void *value,
                  size_t *size_out);
cl_int event_profiling_info(const struct call *call, cl_event event, cl_profiling_info name, size_t size,
                            void *value, size_t *size_out);
cl_int event_set_callback(const struct call *call, cl_event event, cl_int status, event_callback function,
                          void *data);
void events_after_wait(const struct call *call, cl_uint count, const cl_event *events);
