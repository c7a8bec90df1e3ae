/* Platforms, devices and contexts. The first two are listed when first seen, and never forgotten. */
#pragma once

#include "track/calls.h"

/* What the devices pose as. Set before the recording starts; NULL without --pose. */
extern const char *posed_architecture;

void track_platforms(const struct call *call, const cl_platform_id *platforms, size_t count);
/* `device` must be one that the driver has accepted. */
struct object *track_device(const struct call *call, cl_device_id device);
void track_devices(const struct call *call, const cl_device_id *devices, size_t count);
void track_sub_devices(const struct call *call, const cl_device_id *devices, size_t count);
void track_context(const struct call *call, cl_context context);

/* Writes its row of `devices`. */
void device_describe(const struct object *device);
void devices_forked(void);
