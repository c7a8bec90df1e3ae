/* Where in their pages a CPU's buffers start. A load waits for a store to the same place in another page, so
 * a kernel takes the application's time in replay only if its buffers lie alike. */
#pragma once

#include "checkpoint/capture.h"

/* Enqueues native kernels behind the wait list, as the first of the capture's `copies`. */
void placement_enqueue(struct capture *capture, cl_command_queue queue, cl_uint wait_count,
                       const cl_event *wait_list);

/* Once they have run. */
struct maybe_u32 placement_page_offset(const struct region *region);
