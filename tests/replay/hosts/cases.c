/* Usage: cases KERNELS SCENARIO... Each scenario prints what the application can see of its launch. */
#include "host.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 1024, BYTES = N * sizeof(int) };

static Host host;
static cl_program program;
static int numbers[N];
static const size_t all = N;

static void show(const char *label, const void *data, size_t bytes) {
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes; i++) {
        sum = sum * 1099511628211U + ((const uint8_t *)data)[i];
    }
    printf("%s %016llx\n", label, (unsigned long long)sum);
    fflush(stdout);
}

static void show_buffer(const char *label, cl_mem buffer) {
    int content[N] = {0};
    printf("read gives %d: ",
           clEnqueueReadBuffer(host.queue, buffer, CL_TRUE, 0, BYTES, content, 0, NULL, NULL));
    show(label, content, BYTES);
}

static cl_mem buffer_with(cl_mem_flags flags, void *content) {
    cl_int error = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(host.context, flags, BYTES, content, &error);
    CHECK(error);
    return buffer;
}

static cl_mem filled(void) {
    return host_buffer(&host, BYTES, numbers);
}

static cl_mem part(cl_mem parent, size_t origin, size_t bytes) {
    cl_int error = CL_SUCCESS;
    cl_buffer_region region = {origin, bytes};
    cl_mem buffer = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
    CHECK(error);
    return buffer;
}

static cl_kernel bound(const char *name, cl_mem first, cl_mem second) {
    cl_kernel kernel = host_kernel(program, name);
    CHECK(clSetKernelArg(kernel, 0, sizeof first, &first));
    if (second) {
        CHECK(clSetKernelArg(kernel, 1, sizeof second, &second));
    }
    return kernel;
}

static cl_event launch(cl_command_queue queue, cl_kernel kernel, cl_event after) {
    cl_event done = NULL;
    size_t group = 64;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, &group, after != NULL, after ? &after : NULL,
                                 &done));
    return done;
}

static void run_on(const char *name, cl_mem first, cl_mem second, cl_mem shown) {
    launch(host.queue, bound(name, first, second), NULL);
    CHECK(clFinish(host.queue));
    show_buffer(name, shown);
}

static void with_flags(const char *name, cl_mem_flags flags) {
    cl_mem buffer = buffer_with(flags | CL_MEM_COPY_HOST_PTR, numbers);
    cl_mem copy = filled();
    cl_mem_flags reported = 0;
    run_on(name, buffer, NULL, buffer);
    CHECK(clGetMemObjectInfo(buffer, CL_MEM_FLAGS, sizeof reported, &reported, NULL));
    CHECK(clEnqueueCopyBuffer(host.queue, buffer, copy, 0, 0, BYTES, 0, NULL, NULL));
    printf("flags %llx\n", (unsigned long long)reported);
    show_buffer(name, copy);
}

static void prints(const char *name) {
    with_flags(name, CL_MEM_READ_WRITE);
}

static void declared_read_only(const char *name) {
    with_flags(name, CL_MEM_READ_ONLY);
}

static void no_access(const char *name) {
    with_flags(name, CL_MEM_HOST_NO_ACCESS);
}

static void write_only_host(const char *name) {
    with_flags(name, CL_MEM_HOST_WRITE_ONLY);
}

/* Any later access to the pages is a crash. */
static void host_pointer(const char *name) {
    size_t bytes = 32 << 20;
    int *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(pages, numbers, BYTES);
    cl_int error = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(host.context, CL_MEM_USE_HOST_PTR, bytes, pages, &error);
    CHECK(error);
    cl_event done = launch(host.queue, bound(name, buffer, NULL), NULL);
    CHECK(clFlush(host.queue));
    for (cl_int status = CL_QUEUED; status > CL_COMPLETE;) {
        CHECK(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    }
    mprotect(pages, bytes, PROT_NONE);
    CHECK(clFinish(host.queue));
}

static void null_buffer(const char *name) {
    cl_mem buffer = filled();
    cl_mem none = NULL;
    cl_kernel kernel = bound(name, buffer, NULL);
    CHECK(clSetKernelArg(kernel, 1, sizeof none, &none));
    CHECK(clSetKernelArg(kernel, 2, sizeof none, NULL));
    launch(host.queue, kernel, NULL);
    show_buffer(name, buffer);
}

static void same_twice(const char *name) {
    cl_mem buffer = filled();
    run_on(name, buffer, buffer, buffer);
}

/* NVIDIA's driver gives each sub-buffer memory of its own until a kernel has used the parent. */
static void overlapping_parts(const char *name) {
    cl_mem buffer = filled();
    launch(host.queue, bound("settles", buffer, NULL), NULL);
    run_on(name, part(buffer, 1024, 1024), part(buffer, 512, 1024), buffer);
}

static void part_and_parent(const char *name) {
    cl_mem buffer = filled();
    run_on(name, part(buffer, 512, 1024), buffer, buffer);
}

static void separate_parts(const char *name) {
    cl_mem buffer = filled();
    run_on(name, part(buffer, 512, 1024), part(buffer, 3072, 1024), buffer);
}

/* The write cannot start until the launch has been enqueued, so a snapshot that did not wait misses it. */
static void behind_write(const char *name, cl_command_queue writer, cl_command_queue launcher) {
    static int zeros[N];
    cl_mem buffer = host_buffer(&host, BYTES, zeros);
    cl_event gate = clCreateUserEvent(host.context, NULL);
    cl_event written = NULL;
    CHECK(clEnqueueWriteBuffer(writer, buffer, CL_FALSE, 0, BYTES, numbers, 1, &gate, &written));
    cl_event done = launch(launcher, bound(name, buffer, NULL), written);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFlush(writer));
    CHECK(clWaitForEvents(1, &done));
    show_buffer(name, buffer);
}

static void other_queue(const char *name) {
    behind_write(name, host_queue(&host, 0), host.queue);
}

static void out_of_order(const char *name) {
    cl_command_queue queue = host_queue(&host, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    behind_write(name, queue, queue);
}

static void overwritten(const char *name) {
    int pattern = -1;
    cl_mem buffer = filled();
    cl_command_queue other = host_queue(&host, 0);
    cl_event gate = clCreateUserEvent(host.context, NULL);
    cl_event done = launch(host.queue, bound(name, buffer, NULL), gate);
    CHECK(clEnqueueFillBuffer(other, buffer, &pattern, sizeof pattern, 0, BYTES, 1, &done, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFlush(host.queue));
    CHECK(clFinish(other));
    show_buffer(name, buffer);
}

/* Waits for another queue while the gate is shut, then asks the event about itself. */
static void gated(const char *name) {
    cl_mem buffer = filled();
    cl_command_queue queue = host_queue(&host, CL_QUEUE_PROFILING_ENABLE);
    cl_event gate = clCreateUserEvent(host.context, NULL);
    cl_event done = launch(queue, bound(name, buffer, NULL), gate);
    show_buffer("meanwhile", filled());
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clWaitForEvents(1, &done));
    cl_command_type type = 0;
    cl_ulong start = 0;
    cl_ulong end = 0;
    CHECK(clGetEventInfo(done, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    CHECK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CHECK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    printf("type %x\n", type);
    fprintf(stderr, "gated_ns %llu\n", (unsigned long long)(end - start));
    show_buffer(name, buffer);
}

static void never_released(const char *name) {
    (void)name;
    launch(host_queue(&host, 0), bound("gated", filled(), NULL), clCreateUserEvent(host.context, NULL));
}

static void gate_fails(const char *name) {
    (void)name;
    cl_int status = CL_COMPLETE;
    cl_event gate = clCreateUserEvent(host.context, NULL);
    cl_event done = launch(host_queue(&host, 0), bound("gated", filled(), NULL), gate);
    CHECK(clSetUserEventStatus(gate, -7));
    printf("wait gives %d\n", clWaitForEvents(1, &done));
    CHECK(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    printf("failed: %d\n", status < 0);
}

static void exits_at_once(const char *name) {
    (void)name;
    _exit(0);
}

static void cloned(const char *name) {
    cl_mem buffer = filled();
    cl_int error = CL_SUCCESS;
    cl_kernel original = bound(name, buffer, NULL);
    cl_kernel clone = clCloneKernel(original, &error);
    CHECK(error);
    CHECK(clReleaseKernel(original));
    launch(host.queue, clone, NULL);
    show_buffer(name, buffer);
}

static void rejected(const char *name) {
    cl_mem buffer = filled();
    cl_kernel kernel = bound(name, buffer, NULL);
    size_t too_large = 1 << 20;
    printf("too large: %d\n",
           clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &too_large, &too_large, 0, NULL, NULL));
    run_on(name, buffer, NULL, buffer);
}

/* Nothing ever opens the gate, so a copy behind it would hold up the queue for good. */
static void illegal_groups(const char *name) {
    cl_int error = CL_SUCCESS;
    cl_event gate = clCreateUserEvent(host.context, &error);
    cl_mem buffer = filled();
    cl_kernel kernel = bound(name, buffer, NULL);
    const size_t sizes[][2] = {{1 << 20, 1 << 20}, {N, 32}, {N - 1, 64}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        printf("illegal: %d\n", clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &sizes[i][0],
                                                       &sizes[i][1], 1, &gate, NULL));
    }
    run_on(name, buffer, NULL, buffer);
}

/* Only the driver knows that a kernel of another context is wrong here. Then the pages go, as it allows. */
static void rejected_late(const char *name) {
    size_t bytes = 64 << 20;
    int *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Host other = host_open();
    cl_kernel kernel = host_kernel(host_program(&other, "kernel void k(global int *a) { *a = 1; }", ""), "k");
    cl_int error = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(host.context, CL_MEM_USE_HOST_PTR, bytes, pages, &error);
    CHECK(error);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    printf("%s: %d\n", name, clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &all, NULL, 0, NULL, NULL));
    CHECK(clReleaseMemObject(buffer));
    mprotect(pages, bytes, PROT_NONE);
    CHECK(clFinish(host.queue));
}

static void values(const char *name) {
    struct {
        cl_char tag;
        cl_float scale;
        cl_long shift;
    } settings = {3, 0.5F, 1000};
    cl_float4 weights = {{1, 2, 3, 4}};
    cl_uchar small = 7;
    cl_mem buffer = filled();
    cl_kernel kernel = bound(name, buffer, NULL);
    CHECK(clSetKernelArg(kernel, 1, sizeof settings, &settings));
    CHECK(clSetKernelArg(kernel, 2, sizeof weights, &weights));
    CHECK(clSetKernelArg(kernel, 3, sizeof small, &small));
    CHECK(clSetKernelArg(kernel, 4, 64 * sizeof(float), NULL));
    launch(host.queue, kernel, NULL);
    show_buffer(name, buffer);
}

static void offset_range(const char *name) {
    cl_mem buffer = filled();
    size_t offset[] = {8, 4};
    size_t range[] = {24, 20};
    CHECK(
        clEnqueueNDRangeKernel(host.queue, bound(name, buffer, NULL), 2, offset, range, NULL, 0, NULL, NULL));
    show_buffer(name, buffer);
}

static void no_arguments(const char *name) {
    CHECK(clEnqueueTask(host.queue, host_kernel(program, name), 0, NULL, NULL));
    CHECK(clFinish(host.queue));
}

static int *svm_block(void) {
    int *block = clSVMAlloc(host.context, CL_MEM_READ_WRITE, 2 * BYTES, 0);
    CHECK(clEnqueueSVMMemcpy(host.queue, CL_TRUE, block, numbers, BYTES, 0, NULL, NULL));
    CHECK(clEnqueueSVMMemcpy(host.queue, CL_TRUE, block + N, numbers, BYTES, 0, NULL, NULL));
    return block;
}

static void svm_middle(const char *name) {
    int content[2 * N];
    int *block = svm_block();
    cl_kernel kernel = host_kernel(program, name);
    CHECK(clSetKernelArgSVMPointer(kernel, 0, block + 37));
    launch(host.queue, kernel, NULL);
    CHECK(clEnqueueSVMMemcpy(host.queue, CL_TRUE, content, block, sizeof content, 0, NULL, NULL));
    clSVMFree(host.context, block);
    show(name, content, sizeof content);
}

/* The pointer leads into its own block, which needs no clSetKernelExecInfo. */
static void svm_chain(const char *name) {
    int *block = svm_block();
    int *target = block + N;
    cl_mem buffer = filled();
    cl_kernel kernel = host_kernel(program, name);
    CHECK(clEnqueueSVMMemcpy(host.queue, CL_TRUE, block, &target, sizeof target, 0, NULL, NULL));
    CHECK(clSetKernelArgSVMPointer(kernel, 0, block));
    CHECK(clSetKernelArg(kernel, 1, sizeof buffer, &buffer));
    launch(host.queue, kernel, NULL);
    show_buffer(name, buffer);
}

#define SCENARIO(name)                                                                                       \
    { #name, name }

static const struct {
    const char *name;
    void (*run)(const char *name);
} scenarios[] = {
    SCENARIO(prints),          SCENARIO(declared_read_only),
    SCENARIO(no_access),       SCENARIO(write_only_host),
    SCENARIO(host_pointer),    SCENARIO(null_buffer),
    SCENARIO(same_twice),      SCENARIO(overlapping_parts),
    SCENARIO(part_and_parent), SCENARIO(separate_parts),
    SCENARIO(other_queue),     SCENARIO(out_of_order),
    SCENARIO(overwritten),     SCENARIO(gated),
    SCENARIO(never_released),  SCENARIO(cloned),
    SCENARIO(rejected),        SCENARIO(values),
    SCENARIO(offset_range),    SCENARIO(no_arguments),
    SCENARIO(svm_middle),      SCENARIO(svm_chain),
    SCENARIO(gate_fails),      SCENARIO(exits_at_once),
    SCENARIO(illegal_groups),  SCENARIO(rejected_late),
};

int main(int count, char **words) {
    static char source[1 << 16];
    FILE *file = fopen(words[1], "r");
    if (!file || !fread(source, 1, sizeof source - 1, file)) {
        return 2;
    }
    for (int i = 0; i < N; i++) {
        numbers[i] = i * 7 + 1;
    }
    host = host_open();
    program = host_program(&host, source, "");
    for (int word = 2; word < count; word++) {
        for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
            if (strcmp(words[word], scenarios[i].name) == 0) {
                scenarios[i].run(words[word]);
            }
        }
    }
    return 0;
}
