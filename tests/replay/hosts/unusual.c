/* Usage: unusual SCENARIO [FILE]. Launches that need a driver with more than OpenCL 1.2 has. */
#include "host.h"

#include <stdatomic.h>

enum { N = 256, BYTES = N * sizeof(int) };

static Host host;
static int numbers[N];

static const char *in_place =
    "kernel void k(global int *a) { a[get_global_id(0)] = a[get_global_id(0)] * 3 + 1; }";

static void launch(cl_kernel kernel, size_t items) {
    CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

static void run_on_buffer(cl_program program, int times) {
    cl_kernel kernel = host_kernel(program, "k");
    cl_mem buffer = host_buffer(&host, BYTES, numbers);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    while (times--) {
        launch(kernel, 1);
    }
    CHECK(clEnqueueReadBuffer(host.queue, buffer, CL_TRUE, 0, BYTES, numbers, 0, NULL, NULL));
}

static void *extension(const char *name) {
    return clGetExtensionFunctionAddressForPlatform(host.platform, name);
}

static void usm(void) {
    void *(*allocate)(cl_context, cl_device_id, const cl_ulong *, size_t, cl_uint, cl_int *) =
        extension("clDeviceMemAllocINTEL");
    cl_int (*copy)(cl_command_queue, cl_bool, void *, const void *, size_t, cl_uint, const cl_event *,
                   cl_event *) = extension("clEnqueueMemcpyINTEL");
    cl_int (*set_pointer)(cl_kernel, cl_uint, const void *) = extension("clSetKernelArgMemPointerINTEL");
    int *block = allocate(host.context, host.device, NULL, BYTES, 0, NULL);
    cl_kernel kernel = host_kernel(host_program(&host, in_place, ""), "k");
    CHECK(copy(host.queue, CL_TRUE, block, numbers, BYTES, 0, NULL, NULL));
    CHECK(set_pointer(kernel, 0, block + 5));
    launch(kernel, N - 5);
    CHECK(copy(host.queue, CL_TRUE, numbers, block, BYTES, 0, NULL, NULL));
}

/* A `constant` of 0 leaves the module's own. */
static void spirv(const char *path, int constant) {
    static char code[1 << 16];
    size_t bytes = fread(code, 1, sizeof code, fopen(path, "rb"));
    cl_int error = CL_SUCCESS;
    cl_program program = clCreateProgramWithIL(host.context, code, bytes, &error);
    CHECK(error);
    if (constant) {
        CHECK(clSetProgramSpecializationConstant(program, 7, sizeof constant, &(int){-1}));
        CHECK(clSetProgramSpecializationConstant(program, 7, sizeof constant, &constant));
    }
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    run_on_buffer(program, 1);
}

static void program_variable(void) {
    const char *source = "global int calls = 0; kernel void k(global int *a) { a[0] = ++calls; }";
    run_on_buffer(host_program(&host, source, "-cl-std=CL3.0"), 3);
}

/* The kernel says that it runs, and then waits for the host's answer. */
static void talk(cl_svm_mem_flags flags) {
    const char *source = "kernel void k(volatile global int *a) { a[0] = 1; while (!a[1]); a[2] = a[1]; }";
    cl_kernel kernel = host_kernel(host_program(&host, source, ""), "k");
    _Atomic int *words =
        clSVMAlloc(host.context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | flags, BYTES, 0);
    memset((void *)words, 0, BYTES);
    CHECK(clSetKernelArgSVMPointer(kernel, 0, (void *)words));
    launch(kernel, 1);
    CHECK(clFlush(host.queue));
    while (!words[0]) {
    }
    words[1] = 42;
    CHECK(clFinish(host.queue));
    numbers[0] = words[2];
}

static void listed_pointers(void) {
    int *block = clSVMAlloc(host.context, CL_MEM_READ_WRITE, BYTES, 0);
    int *other = clSVMAlloc(host.context, CL_MEM_READ_WRITE, BYTES, 0);
    cl_kernel kernel = host_kernel(host_program(&host, in_place, ""), "k");
    CHECK(clSetKernelArgSVMPointer(kernel, 0, block));
    CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof other, &other));
    launch(kernel, N);
    CHECK(clFinish(host.queue));
}

/* The driver only sees eight bytes, so a kernel that ignores them stands in for one that uses the object. */
static void pass_handle(const void *handle, const char *source) {
    cl_kernel kernel = host_kernel(host_program(&host, source, ""), "k");
    CHECK(clSetKernelArg(kernel, 0, sizeof handle, &handle));
    launch(kernel, 1);
    CHECK(clFinish(host.queue));
}

int main(int count, char **words) {
    host = host_open();
    for (int i = 0; i < N; i++) {
        numbers[i] = i;
    }
    if (strcmp(words[1], "usm") == 0) {
        usm();
    } else if (strcmp(words[1], "spirv") == 0 && count > 2) {
        spirv(words[2], 0);
    } else if (strcmp(words[1], "specialised") == 0 && count > 2) {
        spirv(words[2], 5);
        spirv(words[2], 6);
    } else if (strcmp(words[1], "program_variable") == 0) {
        program_variable();
    } else if (strcmp(words[1], "listed_pointers") == 0) {
        listed_pointers();
    } else if (strcmp(words[1], "pipe") == 0) {
        pass_handle(clCreatePipe(host.context, 0, 4, 16, NULL, NULL),
                    "kernel void k(global int *packets) {}");
    } else if (strcmp(words[1], "queue") == 0) {
        pass_handle(host_queue(&host, 0), "kernel void k(ulong children) {}");
    } else {
        talk(strcmp(words[1], "talk_with_atomics") == 0 ? CL_MEM_SVM_ATOMICS : 0);
    }
    printf("%d %d\n", numbers[0], numbers[N - 1]);
    return 0;
}
