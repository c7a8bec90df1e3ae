/* Queues. Each gets profiling switched on, and answers as if it had not. */
#pragma once

#include "track/calls.h"

cl_command_queue queue_create(const struct call *call, cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int *error);
cl_command_queue queue_create_from_list(const struct call *call, cl_context context, cl_device_id device,
                                        const cl_queue_properties *list, cl_int *error);
cl_int queue_info(const struct call *call, cl_command_queue queue, cl_command_queue_info name, size_t size,
                  void *value, size_t *size_out);
cl_int queue_set_property(const struct call *call, cl_command_queue queue,
                          cl_command_queue_properties properties, cl_bool enable,
                          cl_command_queue_properties *old);

/* Whether the driver would give the times of this queue's events even without profiling, as some do. */
bool queue_has_unprofiled_times(const struct call *call, struct object *queue);

void track_command_buffer(const struct call *call, cl_command_buffer_khr buffer,
                          const cl_command_queue *queues);
struct object *command_buffer_queue(cl_command_buffer_khr buffer, cl_uint count,
                                    const cl_command_queue *queues);
