/* Cases for the test ICD, and for the extensions of real drivers. */
#include "case.h"
#include "test_icd.h"

#include <CL/cl_icd.h>
#include <stdint.h>

static void plain(void) {
    prepare();
    launch(5);
    SHOW(first_of(buffer));
}

static void spaced_out(void) {
    prepare();
    for (int i = 0; i < 40; i++) {
        cl_event event = NULL;
        launch_on(host.queue, add, NULL, &event);
        CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
        usleep(15000);
    }
    SHOW(first_of(buffer));
}

static void two_platforms(void) {
    prepare();
    cl_platform_id platforms[] = {host.platform, host_platform("Second")};
    __typeof__(&clCreateSemaphoreWithPropertiesKHR) create[2];
    for (int i = 0; i < 2; i++) {
        create[i] = EXTENSION(platforms[i], clCreateSemaphoreWithPropertiesKHR);
    }
    for (int i = 0; i < 2; i++) {
        cl_int error = 1;
        create[i](host.context, (cl_semaphore_properties_khr[]){0}, &error);
        SHOW(error);
        printf("%g\n", EXTENSION(platforms[i], clAnswerTEST)(1, 0.5, 2, 3, 4, 5, 6, 7, 0.25F));
        SHOW(clGetExtensionFunctionAddressForPlatform(platforms[i], "clNoSuchFunctionTEST") != NULL);
        SHOW(EXTENSION(platforms[i], clEnqueueSignalSemaphoresKHR) != NULL);
    }
}

static void semaphores(void) {
    prepare();
    cl_semaphore_properties_khr binary[] = {CL_SEMAPHORE_TYPE_KHR, CL_SEMAPHORE_TYPE_BINARY_KHR, 0};
    cl_semaphore_khr flag =
        EXTENSION(host.platform, clCreateSemaphoreWithPropertiesKHR)(host.context, binary, NULL);
    cl_command_queue other = host_queue(&host, 0);
    launch_on(other, add, NULL, NULL);
    CHECK(EXTENSION(host.platform, clEnqueueSignalSemaphoresKHR)(other, 1, &flag, NULL, 0, NULL, NULL));
    CHECK(EXTENSION(host.platform, clEnqueueWaitSemaphoresKHR)(host.queue, 1, &flag, NULL, 0, NULL, NULL));
    SHOW(first_of(buffer));
    CHECK(clFinish(other));
    CHECK(EXTENSION(host.platform, clReleaseSemaphoreKHR)(flag));
}

static void shared_with_gl(void) {
    prepare();
    const TestGl *gl = EXTENSION(host.platform, clGetGlTEST)();
    cl_GLuint name = gl->new_buffer(BYTES);
    cl_int error = CL_SUCCESS;
    cl_mem shared = clCreateFromGLBuffer(host.context, CL_MEM_READ_WRITE, name, &error);
    CHECK(error);
    cl_kernel kernel = adder(shared, 1);
    for (int frame = 0; frame < 4; frame++) {
        CHECK(clEnqueueAcquireGLObjects(host.queue, 1, &shared, 0, NULL, NULL));
        launch_on(host.queue, kernel, NULL, NULL);
        CHECK(clEnqueueReleaseGLObjects(host.queue, 1, &shared, 0, NULL, NULL));
        CHECK(clFinish(host.queue));
    }
    printf("%d\n", *(int *)gl->contents(name));
}

static void shared_with_egl(void) {
    prepare();
    const TestGl *gl = EXTENSION(host.platform, clGetGlTEST)();
    CLeglImageKHR image = (CLeglImageKHR)(uintptr_t)gl->new_texture(4, 4);
    cl_int error = CL_SUCCESS;
    cl_mem shared =
        EXTENSION(host.platform, clCreateFromEGLImageKHR)(host.context, NULL, image, 0, NULL, &error);
    CHECK(error);
    CHECK(EXTENSION(host.platform, clEnqueueAcquireEGLObjectsKHR)(host.queue, 1, &shared, 0, NULL, NULL));
    CHECK(EXTENSION(host.platform, clEnqueueReleaseEGLObjectsKHR)(host.queue, 1, &shared, 0, NULL, NULL));
    CHECK(clFinish(host.queue));
}

static void command_buffer(void) {
    prepare();
    cl_int error = CL_SUCCESS;
    cl_command_buffer_khr recorded =
        EXTENSION(host.platform, clCreateCommandBufferKHR)(1, &host.queue, NULL, &error);
    CHECK(error);
    size_t items = ITEMS, group = 8;
    CHECK(EXTENSION(host.platform, clCommandNDRangeKernelKHR)(recorded, NULL, NULL, add, 1, NULL, &items,
                                                              &group, 0, NULL, NULL, NULL));
    CHECK(EXTENSION(host.platform, clFinalizeCommandBufferKHR)(recorded));
    for (int i = 0; i < 5; i++) {
        CHECK(EXTENSION(host.platform, clEnqueueCommandBufferKHR)(0, NULL, recorded, 0, NULL, NULL));
        CHECK(clFinish(host.queue));
    }
    SHOW(first_of(buffer));
    CHECK(EXTENSION(host.platform, clReleaseCommandBufferKHR)(recorded));
}

static void unified_memory(void) {
    prepare();
    cl_int error = CL_SUCCESS;
    int *block =
        EXTENSION(host.platform, clDeviceMemAllocINTEL)(host.context, host.device, NULL, BYTES, 0, &error);
    CHECK(error);
    int values[ITEMS] = {0}, seven = 7;
    __typeof__(&clEnqueueMemcpyINTEL) copy = EXTENSION(host.platform, clEnqueueMemcpyINTEL);
    CHECK(copy(host.queue, CL_TRUE, block, values, BYTES, 0, NULL, NULL));
    CHECK(EXTENSION(host.platform, clEnqueueMemFillINTEL)(host.queue, block, &seven, 4, 32, 0, NULL, NULL));
    CHECK(EXTENSION(host.platform, clSetKernelArgMemPointerINTEL)(add, 0, block));
    launch(1);
    CHECK(copy(host.queue, CL_TRUE, values, block + 1, 16, 0, NULL, NULL));
    SHOW(values[0]);
    CHECK(EXTENSION(host.platform, clMemBlockingFreeINTEL)(host.context, block));
}

/* Goes straight to the driver, as an extension function that the layer does not know would. */
static void unknown_queue(void) {
    prepare();
    launch(1);
    CHECK(clFinish(host.queue));
    host.queue =
        (*(cl_icd_dispatch **)host.context)->clCreateCommandQueue(host.context, host.device, 0, NULL);
    launch(3);
    SHOW(first_of(buffer));
    SHOW(clEnqueueMarker(NULL, NULL));
}

MAIN(CASE(unknown_queue), CASE(plain), CASE(spaced_out), CASE(two_platforms), CASE(semaphores),
     CASE(shared_with_gl), CASE(shared_with_egl), CASE(command_buffer), CASE(unified_memory))
