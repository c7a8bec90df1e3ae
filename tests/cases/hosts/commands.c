/* Every kind of command, and kernels made in every way. */
#include "case.h"

#define NO_EVENTS 0, NULL, NULL

static char memory[4096];
static const size_t origin[3];

static void buffers(void) {
    prepare();
    cl_command_queue queue = host.queue;
    cl_mem other = zeros();
    size_t rectangle[3] = {8, 3, 2};
    int pattern = 5;
    cl_int error = CL_SUCCESS;
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 4, 100, memory, NO_EVENTS));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 8, 60, memory, NO_EVENTS));
    CHECK(clEnqueueCopyBuffer(queue, buffer, other, 0, 16, 24, NO_EVENTS));
    CHECK(clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, origin, origin, rectangle, 16, 64, 0, 0, memory,
                                   NO_EVENTS));
    CHECK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, origin, origin, rectangle, 16, 64, 0, 0, memory,
                                  NO_EVENTS));
    CHECK(clEnqueueCopyBufferRect(queue, buffer, other, origin, origin, rectangle, 0, 0, 16, 64, NO_EVENTS));
    CHECK(clEnqueueFillBuffer(queue, buffer, &pattern, sizeof pattern, 0, 40, NO_EVENTS));
    void *mapped =
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 16, 32, NO_EVENTS, &error);
    CHECK(error);
    CHECK(clEnqueueUnmapMemObject(queue, buffer, mapped, NO_EVENTS));
    CHECK(clEnqueueMigrateMemObjects(queue, 2, (cl_mem[]){buffer, other}, 0, NO_EVENTS));
    launch(1);
    CHECK(clEnqueueTask(queue, add, NO_EVENTS));
    cl_event marker = NULL;
    CHECK(clEnqueueMarker(queue, &marker));
    CHECK(clEnqueueMarkerWithWaitList(queue, 1, &marker, NULL));
    CHECK(clEnqueueBarrierWithWaitList(queue, NO_EVENTS));
    CHECK(clEnqueueBarrier(queue));
    CHECK(clFinish(queue));
}

static cl_mem new_image(cl_channel_order order, cl_channel_type type) {
    cl_image_format format = {order, type};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    cl_int error = CL_SUCCESS;
    cl_mem image = clCreateImage(host.context, CL_MEM_READ_WRITE, &format, &shape, NULL, &error);
    CHECK(error);
    return image;
}

static void images(void) {
    prepare();
    cl_command_queue queue = host.queue;
    cl_mem wide = new_image(CL_RGBA, CL_FLOAT), narrow = new_image(CL_RGBA, CL_UNORM_INT8);
    size_t region[3] = {3, 2, 1}, pitch = 0;
    float colour[4] = {0};
    cl_int error = CL_SUCCESS;
    CHECK(clEnqueueWriteImage(queue, wide, CL_TRUE, origin, region, 0, 0, memory, NO_EVENTS));
    CHECK(clEnqueueReadImage(queue, narrow, CL_TRUE, origin, region, 0, 0, memory, NO_EVENTS));
    CHECK(clEnqueueCopyImage(queue, wide, new_image(CL_RGBA, CL_FLOAT), origin, origin, region, NO_EVENTS));
    CHECK(clEnqueueCopyImageToBuffer(queue, wide, buffer, origin, region, 0, NO_EVENTS));
    CHECK(clEnqueueCopyBufferToImage(queue, buffer, narrow, 0, origin, region, NO_EVENTS));
    CHECK(clEnqueueFillImage(queue, wide, colour, origin, region, NO_EVENTS));
    void *mapped = clEnqueueMapImage(queue, narrow, CL_TRUE, CL_MAP_READ, origin, region, &pitch, NULL,
                                     NO_EVENTS, &error);
    CHECK(error);
    CHECK(clEnqueueUnmapMemObject(queue, narrow, mapped, NO_EVENTS));
    CHECK(clFinish(queue));
}

static void shared_memory(void) {
    prepare();
    cl_command_queue queue = host.queue;
    char *block = clSVMAlloc(host.context, CL_MEM_READ_WRITE, 1024, 0);
    int pattern = 5;
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, block + 8, memory, 100, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, memory, block + 16, 60, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, block + 512, block, 24, NO_EVENTS));
    CHECK(clEnqueueSVMMemFill(queue, block, &pattern, sizeof pattern, 40, NO_EVENTS));
    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, block, 32, NO_EVENTS));
    CHECK(clEnqueueSVMUnmap(queue, block, NO_EVENTS));
    CHECK(clEnqueueSVMMigrateMem(queue, 1, (const void *[]){block}, (size_t[]){128}, 0, NO_EVENTS));
    CHECK(clEnqueueSVMFree(queue, 1, (void *[]){block}, NULL, NULL, NO_EVENTS));
    CHECK(clFinish(queue));
}

static void on_the_host(void *arguments) {
    SHOW(*(int *)arguments);
}

static void native_kernel(void) {
    prepare();
    int argument = 42;
    CHECK(
        clEnqueueNativeKernel(host.queue, on_the_host, &argument, sizeof argument, 0, NULL, NULL, NO_EVENTS));
    CHECK(clFinish(host.queue));
}

/* Prints each launch's kernel and the number of its queue. */
static void launch_named(cl_command_queue *queues, int number, cl_kernel kernel) {
    char name[64];
    CHECK(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
    launch_on(queues[number], kernel, NULL, NULL);
    CHECK(clFinish(queues[number]));
    printf("%s %d\n", name, number);
}

static void kernels(void) {
    prepare();
    cl_command_queue queues[] = {host.queue, host_queue(&host, 0), host_queue(&host, 0),
                                 host_queue(&host, 0)};
    cl_int error = CL_SUCCESS;
    cl_kernel clone = clCloneKernel(add, &error), all[3];
    CHECK(error);
    CHECK(clReleaseKernel(add));
    launch_named(queues, 3, clone);

    CHECK(clCreateKernelsInProgram(program, COUNT(all), all, NULL));
    for (size_t i = 0; i < COUNT(all); i++) {
        cl_uint arguments = 0;
        CHECK(clGetKernelInfo(all[i], CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, NULL));
        CHECK(clSetKernelArg(all[i], 0, sizeof buffer, &buffer));
        if (arguments == 1) {
            launch_named(queues, 2, all[i]);
        }
    }
    /* The allocator hands a released kernel's address to the next. */
    for (int i = 0; i < 20; i++) {
        cl_kernel kernel = i % 2 ? adder(buffer, i) : host_kernel(program, "twice");
        CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        launch_named(queues, i % 4, kernel);
        CHECK(clReleaseKernel(kernel));
    }
}

MAIN(CASE(buffers), CASE(images), CASE(shared_memory), CASE(native_kernel), CASE(kernels))
