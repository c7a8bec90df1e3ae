#include "checkpoint/placement.h"

#include <stdatomic.h>
#include <unistd.h>

enum { ANSWER_COUNT = 4096, TICKET_SHIFT = 32 };

/* Each holds a ticket and its offset. A failed launch's capture may be freed before its questions have run.
 */
static _Atomic uint64_t answers[ANSWER_COUNT];
static atomic_uint last_ticket;

struct question {
    /* The driver puts the buffer's address in place of its handle. */
    void *memory;
    uint64_t ticket;
};

static void answer(void *data) {
    const struct question *question = data;
    uint64_t offset = (uintptr_t)question->memory % (uintptr_t)getpagesize();
    answers[question->ticket % ANSWER_COUNT] = question->ticket << TICKET_SHIFT | offset;
}

static bool runs_native_kernels(const struct capture *capture) {
    uint64_t can = 0;
    capture->route->cl.clGetDeviceInfo(capture->device, CL_DEVICE_EXECUTION_CAPABILITIES, sizeof can, &can,
                                       NULL);
    return can & CL_EXEC_NATIVE_KERNEL;
}

/* Mapping a buffer would give its address too, but the application can see a mapping, and may hold one. */
void placement_enqueue(struct capture *capture, cl_command_queue queue, cl_uint wait_count,
                       const cl_event *wait_list) {
    if (!capture->on_cpu || !runs_native_kernels(capture))
        return;
    for (struct region *region = capture->regions; region < capture->regions + capture->region_count;
         region++) {
        if (!region->is_whole_buffer)
            continue;
        region->placement_ticket = ++last_ticket;
        struct question question = {region->source, region->placement_ticket};
        cl_mem buffer = region->source;
        const void *place = &question.memory;
        cl_event *done = &capture->copies[capture->copy_count];
        if (capture->route->cl.clEnqueueNativeKernel(queue, answer, &question, sizeof question, 1, &buffer,
                                                     &place, wait_count, wait_list, done))
            return;
        capture->copy_count++;
        wait_count = 1;
        wait_list = done;
    }
}

struct maybe_u32 placement_page_offset(const struct region *region) {
    uint32_t ticket = region->placement_ticket;
    uint64_t found = answers[ticket % ANSWER_COUNT];
    return (struct maybe_u32)SOME_IF(ticket && found >> TICKET_SHIFT == ticket, (uint32_t)found);
}
