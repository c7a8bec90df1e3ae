/* --pose: devices answer the application as a GPU would. The layer's own queries get the true answers. */
#pragma once

#include "track/calls.h"

/* Reads CLPROF_POSE, and sets `posed_architecture`. */
void pose_load(void);

/* These stand in for clGetDeviceIDs and clCreateContextFromType. */
cl_int pose_device_ids(const struct call *call, cl_platform_id platform, cl_device_type type,
                       cl_uint capacity, cl_device_id *devices, cl_uint *count);
cl_context pose_context(const struct call *call, const cl_context_properties *properties, cl_device_type type,
                        context_error_callback notify, void *data, cl_int *error);

/* These change the `size` bytes of an answer that the driver has just given. */
void pose_device_info(const struct call *call, cl_device_id device, cl_device_info name, void *value,
                      size_t size);
void pose_kernel_info(const struct call *call, cl_kernel kernel, cl_device_id device,
                      cl_kernel_work_group_info name, void *value, size_t size);
