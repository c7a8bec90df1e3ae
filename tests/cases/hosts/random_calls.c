/* Makes a random sequence of calls, valid and invalid, from the seeds FIRST to LAST, and prints every answer.
 * All commands go to in-order queues and are waited for before the queue changes, so the output is fixed. */
#include "case.h"

#include <stdint.h>

#define SLOTS 4
#define STEPS 150
#define CALL(function, ...) logged(#function, function(__VA_ARGS__))
#define MAKE(function, ...) (made = function(__VA_ARGS__, &error), logged(#function, error), made)

static uint64_t state;
static cl_command_queue queues[SLOTS];
static cl_mem buffers[SLOTS];
static cl_kernel kernels[SLOTS];
static cl_event events[SLOTS], gate;
/* A kernel holds no reference to its argument, so buffers live until the seed's end. */
static cl_mem retired[STEPS];
static int retired_count, current;
static void *made;
static cl_int error;

static unsigned below(unsigned limit) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (unsigned)(state >> 33) % limit;
}

static cl_int logged(const char *function, cl_int result) {
    printf("%s %d\n", function, result);
    return result;
}

static void open_gate(void) {
    if (gate) {
        CALL(clSetUserEventStatus, gate, CL_COMPLETE);
        CALL(clReleaseEvent, gate);
        gate = NULL;
    }
}

static void finish(void) {
    open_gate();
    CALL(clFinish, queues[current]);
}

static void change_queue(void) {
    finish();
    current = (int)below(SLOTS);
    if (queues[current] && below(2)) {
        CALL(clReleaseCommandQueue, queues[current]);
        queues[current] = NULL;
    }
    cl_queue_properties flags = (cl_queue_properties[]){0, 0, CL_QUEUE_PROFILING_ENABLE, 1 << 20}[below(4)];
    cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, flags, 0};
    if (!queues[current] && below(2)) {
        queues[current] = MAKE(clCreateCommandQueue, host.context, host.device, flags);
    } else if (!queues[current]) {
        queues[current] =
            MAKE(clCreateCommandQueueWithProperties, host.context, host.device, flags ? list : NULL);
    }
    flags = 0;
    CALL(clGetCommandQueueInfo, queues[current], CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL);
    printf("= %lu\n", flags);
}

static void new_buffer(void) {
    static int values[2 * ITEMS];
    cl_mem *slot = &buffers[below(SLOTS)], parent = buffers[below(SLOTS)];
    cl_mem_flags access = (cl_mem_flags[]){0, 0, CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_WRITE_ONLY}[below(4)];
    size_t bytes = below(8) ? sizeof values : 0;
    cl_buffer_region region = {below(3) * 128, BYTES};
    retired[retired_count++] = *slot;
    *slot = below(4) ? MAKE(clCreateBuffer, host.context, access | CL_MEM_COPY_HOST_PTR, bytes, values)
                     : MAKE(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

static void new_kernel(void) {
    cl_kernel *slot = &kernels[below(SLOTS)], model = kernels[below(SLOTS)], old = *slot;
    const char *name = (const char *[]){"add", "add", "twice", "absent"}[below(4)];
    *slot = model && !below(3) ? MAKE(clCloneKernel, model) : MAKE(clCreateKernel, program, name);
    CALL(clReleaseKernel, old);
}

static void set_arguments(void) {
    cl_kernel kernel = kernels[below(SLOTS)];
    cl_mem memory = buffers[below(SLOTS)];
    long amount = below(100);
    if (memory) {
        CALL(clSetKernelArg, kernel, 0, sizeof memory, &memory);
    }
    size_t size = below(8) ? sizeof(int) : sizeof amount;
    CALL(clSetKernelArg, kernel, 1, size, &amount);
}

static void enqueue(void) {
    static const int written[ITEMS] = {1, 2, 3};
    cl_command_queue queue = queues[current];
    cl_kernel kernel = kernels[below(SLOTS)];
    cl_mem one = buffers[below(SLOTS)], other = buffers[below(SLOTS)];
    size_t items = ITEMS, group = below(8) ? 8 : 7, offset = below(8) ? 0 : 4 * BYTES;
    cl_event event = NULL, *wanted = below(2) ? &event : NULL;
    if (!gate && !below(8)) {
        gate = MAKE(clCreateUserEvent, host.context);
    }
    cl_event awaited = gate ? gate : events[below(SLOTS)];
    cl_uint waits = awaited && below(2);
    const cl_event *list = waits ? &awaited : NULL;
    unsigned kind = below(8);
    if (kind == 0) {
        CALL(clEnqueueWriteBuffer, queue, one, CL_FALSE, offset, BYTES, written, waits, list, wanted);
    } else if (kind == 1) {
        CALL(clEnqueueFillBuffer, queue, one, written, sizeof(int), offset, 16, waits, list, wanted);
    } else if (kind == 2) {
        CALL(clEnqueueCopyBuffer, queue, one, other, offset, 64, 32, waits, list, wanted);
    } else if (kind == 3) {
        CALL(clEnqueueMarkerWithWaitList, queue, waits, list, wanted);
    } else if (kernel) {
        CALL(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &items, &group, waits, list, wanted);
    }
    if (event) {
        cl_event *slot = &events[below(SLOTS)];
        CALL(clReleaseEvent, *slot);
        *slot = event;
    }
}

static void ask_event(void) {
    cl_event event = events[below(SLOTS)];
    cl_ulong time = 0;
    cl_command_type type = 0;
    open_gate();
    if (event) {
        CALL(clWaitForEvents, 1, &event);
    }
    CALL(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    CALL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START + below(2), sizeof time, &time, NULL);
    printf("= %x %d\n", type, time != 0);
}

static void read_back(void) {
    unsigned values[ITEMS] = {0}, sum = 0;
    open_gate();
    CALL(clEnqueueReadBuffer, queues[current], buffers[below(SLOTS)], CL_TRUE, 0, BYTES, values, 0, NULL,
         NULL);
    for (size_t i = 0; i < ITEMS; i++) {
        sum = sum * 31 + values[i];
    }
    printf("= %x\n", sum);
}

static void release_all(void) {
    finish();
    for (int i = 0; i < SLOTS; i++) {
        CALL(clReleaseEvent, events[i]);
        CALL(clReleaseKernel, kernels[i]);
        CALL(clReleaseMemObject, buffers[i]);
        events[i] = NULL, kernels[i] = NULL, buffers[i] = NULL;
    }
    while (retired_count) {
        CALL(clReleaseMemObject, retired[--retired_count]);
    }
}

int main(int argc, char **argv) {
    void (*const steps[])(void) = {change_queue,  new_buffer, new_kernel, set_arguments,
                                   set_arguments, enqueue,    enqueue,    enqueue,
                                   enqueue,       ask_event,  read_back};
    prepare();
    queues[0] = host.queue;
    /* Marks where the printed calls begin. */
    CHECK(clFlush(host.queue));
    for (long seed = atol(argv[1]); seed <= atol(argv[argc - 1]); seed++) {
        printf("= seed %ld\n", seed);
        state = (uint64_t)seed;
        for (int step = 0; step < STEPS; step++) {
            steps[below(COUNT(steps))]();
        }
        release_all();
    }
    return 0;
}
