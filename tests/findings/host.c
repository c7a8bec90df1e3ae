/* A tidy program that commits the one or two faults that its argument names, or else is fixed. */
#include "host.h"

enum { ITEMS = 1 << 20, STEPS = 30, TINY_LAUNCHES = 2000 };

static const char SOURCE[] = "__kernel void advance(__global float *a, int n) {"
                             "    for (int i = 0; i < n; i++) a[get_global_id(0)] += 1;"
                             "}";
static float data[ITEMS];
static const char *fault;

static int commits(const char *name) {
    size_t length = strcspn(fault, " ");
    return (strlen(name) == length && !strncmp(fault, name, length)) ||
           (fault[length] && !strcmp(fault + length + 1, name));
}

static void launch(const Host *host, cl_kernel kernel, size_t items, cl_event *event) {
    size_t local = 64;
    CHECK(clEnqueueNDRangeKernel(host->queue, kernel, 1, NULL, &items, &local, 0, NULL, event));
}

static void advance(const Host *host, cl_kernel kernel, cl_mem buffer, int step) {
    int one = 1;
    for (int i = 0; i < 10 && commits("redundant-set-arg"); i++)
        CHECK(clSetKernelArg(kernel, 1, sizeof one, &one));
    for (int i = 0; i < 10 && commits("changing-arguments"); i++) {
        int trips = i % 2;
        CHECK(clSetKernelArg(kernel, 1, sizeof trips, &trips));
    }
    if (commits("transfer-bound"))
        CHECK(clEnqueueWriteBuffer(host->queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    cl_event event = NULL;
    launch(host, kernel, commits("transfer-bound") ? 64 : ITEMS, &event);
    if (commits("needless-wait") || commits("needed-wait"))
        CHECK(clFinish(host->queue));
    if (commits("needed-wait") || commits("empty-wait"))
        CHECK(clEnqueueReadBuffer(host->queue, buffer, CL_TRUE, 0, sizeof *data, data, 0, NULL, NULL));
    if (commits("empty-wait"))
        CHECK(clFinish(host->queue));
    if (!commits("event-leak"))
        CHECK(clReleaseEvent(event));
    cl_mem scratch = host_buffer(host, 1024, NULL);
    CHECK(clRetainMemObject(scratch));
    CHECK(clReleaseMemObject(scratch));
    if (!commits("leak") || step != 7)
        CHECK(clReleaseMemObject(scratch));
}

int main(int count, char **words) {
    fault = count > 1 ? words[1] : "";
    Host host = host_open();
    for (int i = 0; i < 2 && commits("repeated-build"); i++)
        CHECK(clReleaseProgram(host_program(&host, SOURCE, "")));
    cl_program program = host_program(&host, SOURCE, "");
    cl_kernel kernel = host_kernel(program, "advance");
    cl_mem buffer = host_buffer(&host, sizeof data, data);
    int one = 1;
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(clSetKernelArg(kernel, 1, sizeof one, &one));
    if (commits("failed-call"))
        clSetKernelArg(kernel, 9, sizeof one, &one); /* failed-call */
    for (int step = 0; step < STEPS; step++)
        advance(&host, kernel, buffer, step);
    for (int i = 0; i < TINY_LAUNCHES && commits("launch-bound"); i++)
        launch(&host, kernel, 64, NULL);
    CHECK(clEnqueueReadBuffer(host.queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    if (commits("untidy"))
        return 0;
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(host.queue));
    CHECK(clReleaseContext(host.context));
    return 0;
}
