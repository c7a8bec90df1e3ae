/* Cases for the layer's options and for the decoding of arguments. */
#include "case.h"
#include "clprof.h"

#include <signal.h>

static void arguments(void) {
    prepare();
    cl_int error = CL_SUCCESS;
    cl_event event = NULL;
    float real = 1.5f;
    int values[ITEMS] = {0};
    size_t size = 0;
    char name[32];
    cl_mem input = clCreateBuffer(host.context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, BYTES, values, NULL);
    clCreateSubBuffer(input, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){128, 64}, &error);
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    clCreateCommandQueueWithProperties(host.context, host.device, properties, NULL);
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 2};
    clCreateImage(host.context, CL_MEM_READ_WRITE, &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, NULL, NULL);
    CHECK(clSetKernelArg(add, 1, sizeof real, &real));
    CHECK(clGetKernelInfo(add, CL_KERNEL_FUNCTION_NAME, sizeof name, name, &size));
    CHECK(clGetKernelInfo(add, CL_KERNEL_CONTEXT, sizeof name, name, NULL));
    launch_on(host.queue, add, NULL, &event);
    CHECK(clEnqueueMarkerWithWaitList(host.queue, 1, &event, &event));
    cl_event many[1500];
    for (size_t i = 0; i < COUNT(many); i++) {
        many[i] = event;
    }
    CHECK(clWaitForEvents(COUNT(many), many));
    clCreateKernel(program, "no\033[31m\xff\"such", &error);
    clSetKernelArg(add, 7, 1 << 30, (void *)8);
    clCreateBuffer(host.context, 1 << 30, 0, NULL, NULL);
    clFinish(NULL);
}

/* Every fourth launch is another kernel's, which a fixed stride would always or never see. */
static void periodic(void) {
    prepare();
    for (int i = 0; i < 8000; i++) {
        cl_kernel kernel = host_kernel(program, i % 4 == 3 ? "twice" : "add");
        CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        clSetKernelArg(kernel, 1, sizeof i, &i);
        launch_on(host.queue, kernel, NULL, NULL);
        CHECK(clReleaseKernel(kernel));
        if (i % 100 == 99) {
            first_of(buffer);
        }
    }
    if (*detail) {
        raise(SIGKILL);
    }
}

static void ranges(void) {
    clprof_range_push("before OpenCL");
    prepare();
    clprof_range_push("inner \xff");
    launch(2);
    clprof_pause();
    launch(5);
    clprof_resume();
    launch(1);
    clprof_range_pop();
    clprof_range_pop();
    clprof_range_pop();
    clprof_range_push("open");
    SHOW(first_of(buffer));
}

__attribute__((noinline)) void named_caller(void) {
    CHECK(clFlush(host.queue));
    __asm__ volatile("");
}

static void stacks(void) {
    prepare();
    for (int i = 0; i < atoi(detail); i++) {
        named_caller();
    }
}

/* Rows of every size from none to the largest, so that heaps fill before and after the rows do. */
static void sizes(void) {
    static char name[6000];
    prepare();
    for (size_t i = 0; i < 60000; i++) {
        size_t length = i / 5000 % 2 && i % 3 == 0 ? i * 7 % sizeof name : i % 5;
        memset(name, 'a' + (int)(i % 26), length);
        name[length] = '\0';
        clGetExtensionFunctionAddressForPlatform(host.platform, name);
    }
}

MAIN(CASE(arguments), CASE(periodic), CASE(ranges), CASE(stacks), CASE(sizes))
