/* Shadows are a capture's copies on the device, which can reach memory that the host may not read. Each
 * function that fails has skipped the capture. */
#pragma once

#include "checkpoint/capture.h"

bool shadows_allocate(struct capture *capture, cl_command_queue queue);

/* Enqueues the copies of one phase behind the wait list, and does not wait for them. */
bool shadows_enqueue_copies(struct capture *capture, cl_command_queue queue, enum phase phase,
                            cl_uint wait_count, const cl_event *wait_list);

/* Blocks. `queue` is the caller's own. */
bool shadows_read(struct capture *capture, cl_command_queue queue, const struct region *region,
                  enum phase phase, size_t offset, size_t bytes, void *into);

/* A shadow's whole content where that needs no copy, as on a CPU; else NULL, which may be unmapped too. */
char *shadows_map(const struct capture *capture, cl_command_queue queue, const struct region *region,
                  enum phase phase);
void shadows_unmap(const struct capture *capture, cl_command_queue queue, const struct region *region,
                   enum phase phase, char *view);

/* The device time of the copies, once they are complete; 0 if the driver does not say. */
int64_t shadows_copy_ns(const struct capture *capture);

/* Releases every OpenCL object that the capture holds. No copy may still be running. */
void shadows_release(struct capture *capture);

/* A complete event's time from start to end; 0 if the driver does not say. */
int64_t event_device_ns(const struct route *route, cl_event event);
