/* Questions whose answers a profiler could change. Each answer is printed. */
#include "case.h"

#include <glob.h>

static void show_queue(cl_command_queue queue) {
    cl_command_queue_properties flags = 99;
    cl_queue_properties list[16] = {0};
    cl_uint references = 0;
    size_t size = 99;
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    SHOW(flags);
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, 1, &flags, NULL));
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &size));
    SHOW(size);
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, size, size ? list : NULL, NULL));
    printf("%lu %lu %lu\n", list[0], list[1], list[2]);
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof references, &references, NULL));
    SHOW(references);

    cl_event event = NULL;
    cl_ulong time = 0;
    cl_command_type type = 0;
    cl_command_queue owner = NULL;
    launch_on(queue, add, NULL, &event);
    CHECK(clFinish(queue));
    SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    SHOW(time != 0);
    SHOW(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    SHOW(type);
    SHOW(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof owner, &owner, NULL));
    SHOW(owner == queue);
    CHECK(clReleaseEvent(event));
}

static void queues(void) {
    prepare();
    show_queue(host.queue);
    show_queue(host_queue(&host, CL_QUEUE_PROFILING_ENABLE));
    const cl_queue_properties *lists[] = {
        NULL,
        (cl_queue_properties[]){0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, 0, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
    };
    for (size_t i = 0; i < COUNT(lists); i++) {
        cl_int error = CL_SUCCESS;
        cl_command_queue queue =
            clCreateCommandQueueWithProperties(host.context, host.device, lists[i], &error);
        CHECK(error);
        show_queue(queue);
    }
}

#define SHOW_REFERENCES(ask, object, name)                                                                   \
    do {                                                                                                     \
        cl_uint references = 0;                                                                              \
        CHECK(ask(object, name, sizeof references, &references, NULL));                                      \
        printf("%s = %u\n", #name, references);                                                              \
    } while (0)

static int busy_threads(void) {
    glob_t found;
    int busy = 0;
    glob("/proc/self/task/*/stat", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char state = 'S';
        FILE *file = fopen(found.gl_pathv[i], "r");
        if (file) {
            busy += fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && state != 'S';
            fclose(file);
        }
    }
    globfree(&found);
    return busy;
}

/* A driver's workers drop their references after the wait has returned, and then go to sleep. */
static void await_idle_driver(void) {
    for (int quiet = 0, tries = 0; quiet < 5 && tries < 500; tries++) {
        usleep(20000);
        quiet = busy_threads() > 1 ? 0 : quiet + 1;
    }
}

static void show_references(void) {
    await_idle_driver();
    SHOW_REFERENCES(clGetContextInfo, host.context, CL_CONTEXT_REFERENCE_COUNT);
    SHOW_REFERENCES(clGetCommandQueueInfo, host.queue, CL_QUEUE_REFERENCE_COUNT);
    SHOW_REFERENCES(clGetMemObjectInfo, buffer, CL_MEM_REFERENCE_COUNT);
    SHOW_REFERENCES(clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT);
    SHOW_REFERENCES(clGetKernelInfo, add, CL_KERNEL_REFERENCE_COUNT);
}

static void references(void) {
    prepare();
    show_references();
    cl_event gate = new_gate(), event = NULL;
    launch_on(host.queue, add, gate, &event);
    if (strcmp(detail, "--checkpoint") != 0) {
        SHOW_REFERENCES(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT);
    }
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    launch(3);
    CHECK(clFinish(host.queue));
    show_references();
    SHOW_REFERENCES(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT);
    CHECK(clReleaseEvent(event));
    show_references();
}

/* Prints the function and its error code, as the trace should have them. */
#define RETURNS(function, ...) printf("%s %d\n", #function, function(__VA_ARGS__))
#define GIVES(function, ...)                                                                                 \
    do {                                                                                                     \
        cl_int error = 1;                                                                                    \
        function(__VA_ARGS__, &error);                                                                       \
        printf("%s %d\n", #function, error);                                                                 \
    } while (0)

static void invalid_handles(void) {
    size_t size = 0, items = ITEMS;
    int value = 0;
    RETURNS(clFinish, NULL);
    RETURNS(clReleaseMemObject, NULL);
    RETURNS(clReleaseEvent, NULL);
    RETURNS(clRetainKernel, NULL);
    RETURNS(clGetDeviceInfo, NULL, CL_DEVICE_NAME, 0, NULL, &size);
    RETURNS(clSetKernelArg, NULL, 0, sizeof buffer, &buffer);
    RETURNS(clBuildProgram, NULL, 0, NULL, NULL, NULL, NULL);
    RETURNS(clEnqueueNDRangeKernel, NULL, add, 1, NULL, &items, NULL, 0, NULL, NULL);
    RETURNS(clEnqueueReadBuffer, host.queue, NULL, CL_TRUE, 0, 4, &value, 0, NULL, NULL);
    GIVES(clCreateBuffer, NULL, 0, 4, NULL);
    GIVES(clCreateCommandQueue, host.context, NULL, 0);
}

static void invalid_sizes(void) {
    size_t items = ITEMS, odd = 7;
    int value = 0;
    RETURNS(clSetKernelArg, add, 9, sizeof value, &value);
    RETURNS(clSetKernelArg, add, 0, 1, &buffer);
    RETURNS(clSetKernelArg, add, 1, (size_t)1 << 40, &value);
    RETURNS(clSetKernelArg, add, 1, sizeof value, NULL);
    RETURNS(clEnqueueNDRangeKernel, host.queue, add, 0, NULL, &items, NULL, 0, NULL, NULL);
    RETURNS(clEnqueueNDRangeKernel, host.queue, add, 1U << 30, NULL, &items, NULL, 0, NULL, NULL);
    RETURNS(clEnqueueNDRangeKernel, host.queue, add, 1, NULL, &items, &odd, 0, NULL, NULL);
    RETURNS(clEnqueueReadBuffer, host.queue, buffer, CL_TRUE, 0, 2 * BYTES, &value, 0, NULL, NULL);
    RETURNS(clEnqueueReadBuffer, host.queue, buffer, CL_TRUE, 0, 4, NULL, 0, NULL, NULL);
    RETURNS(clEnqueueMarker, host.queue, NULL);
    RETURNS(clWaitForEvents, 0, NULL);
    RETURNS(clGetDeviceInfo, host.device, CL_DEVICE_NAME, 1, &value, NULL);
    RETURNS(clGetDeviceInfo, host.device, 12345, sizeof value, &value, NULL);
    GIVES(clCreateBuffer, host.context, 0, 0, NULL);
    GIVES(clCreateBuffer, host.context, CL_MEM_COPY_HOST_PTR, 4, NULL);
    GIVES(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, NULL);
    GIVES(clCreateCommandQueue, host.context, host.device, 1 << 20);
}

static void invalid_strings(void) {
    const char *absent = NULL, *broken = "kernel void \xff\x1b[2J";
    GIVES(clCreateKernel, program, NULL);
    GIVES(clCreateKernel, program, "no\xffsuch");
    GIVES(clCreateProgramWithSource, host.context, 0, NULL, NULL);
    GIVES(clCreateProgramWithSource, host.context, 1, &absent, NULL);
    cl_program bad = clCreateProgramWithSource(host.context, 1, &broken, NULL, NULL);
    RETURNS(clBuildProgram, bad, 0, NULL, "-cl-no-such-option", NULL, NULL);
    RETURNS(clBuildProgram, bad, 0, NULL, NULL, NULL, NULL);
}

static void invalid(void) {
    prepare();
    invalid_handles();
    invalid_sizes();
    invalid_strings();
    launch(1);
    CHECK(first_of(buffer) - 1);
}

MAIN(CASE(queues), CASE(references), CASE(invalid))
