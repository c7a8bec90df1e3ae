/* Opens each loader that its arguments name, launches three kernels through it, and closes it again. */
#include "host.h"

#include <dlfcn.h>

#define CL(name) ((__typeof__(&name))dlsym(loader, #name))

static void use(void *loader) {
    cl_platform_id platforms[16], platform = NULL;
    cl_uint count = 0;
    CHECK(CL(clGetPlatformIDs)(16, platforms, &count));
    for (cl_uint i = 0; i < count; i++) {
        char name[256];
        CHECK(CL(clGetPlatformInfo)(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        platform = strstr(name, getenv("TEST_PLATFORM")) ? platforms[i] : platform;
    }
    const char *source = "kernel void add(global int *a) { a[get_global_id(0)] += 1; }";
    cl_device_id device = NULL;
    int values[64] = {0};
    size_t items = 64, group = 8;
    CHECK(CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = CL(clCreateCommandQueue)(context, device, 0, NULL);
    cl_program program = CL(clCreateProgramWithSource)(context, 1, &source, NULL, NULL);
    CHECK(CL(clBuildProgram)(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = CL(clCreateKernel)(program, "add", NULL);
    cl_mem buffer = CL(clCreateBuffer)(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    CHECK(CL(clSetKernelArg)(kernel, 0, sizeof buffer, &buffer));
    for (int i = 0; i < 3; i++) {
        CHECK(CL(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
    }
    CHECK(CL(clEnqueueReadBuffer)(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    CHECK(CL(clReleaseCommandQueue)(queue));
    printf("%u platforms, %d\n", count, values[0]);
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        void *loader = dlopen(argv[i], RTLD_NOW);
        if (!loader) {
            fprintf(stderr, "%s\n", dlerror());
            return 98;
        }
        use(loader);
        if (getenv("TEST_CLOSE_LOADER")) {
            dlclose(loader);
        }
    }
    return 0;
}
