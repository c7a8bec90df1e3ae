/* The usual opening of a test's C host. Any failure ends the program with status 99. */
#ifndef TEST_HOST_H
#define TEST_HOST_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_1_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) host_check((call), #call, __FILE__, __LINE__)

typedef struct {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
} Host;

static inline void host_check(cl_int result, const char *call, const char *file, int line) {
    if (result != CL_SUCCESS) {
        fprintf(stderr, "%s:%d: %s gave %d\n", file, line, call, result);
        exit(99);
    }
}

/* The first platform with `word` in its name. */
static inline cl_platform_id host_platform(const char *word) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    CHECK(clGetPlatformIDs(16, platforms, &count));
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char name[256] = "";
        CHECK(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        if (strstr(name, word)) {
            return platforms[i];
        }
    }
    fprintf(stderr, "no platform has '%s' in its name\n", word);
    exit(99);
}

static inline cl_command_queue host_queue(const Host *host, cl_command_queue_properties properties) {
    cl_int error = CL_SUCCESS;
    cl_command_queue queue = clCreateCommandQueue(host->context, host->device, properties, &error);
    CHECK(error);
    return queue;
}

/* A context and an in-order queue without profiling, on the platform's first device. */
static inline Host host_open_on(cl_platform_id platform) {
    Host host = {.platform = platform};
    cl_int error = CL_SUCCESS;
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &host.device, NULL));
    host.context = clCreateContext(NULL, 1, &host.device, NULL, NULL, &error);
    CHECK(error);
    host.queue = host_queue(&host, 0);
    return host;
}

/* The same on the platform that the test chose. */
static inline Host host_open(void) {
    const char *word = getenv("TEST_PLATFORM");
    return host_open_on(host_platform(word ? word : ""));
}

static inline cl_program host_program(const Host *host, const char *source, const char *options) {
    cl_int error = CL_SUCCESS;
    cl_program program = clCreateProgramWithSource(host->context, 1, &source, NULL, &error);
    CHECK(error);
    error = clBuildProgram(program, 1, &host->device, options, NULL, NULL);
    if (error != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, host->device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fprintf(stderr, "%s\n", log);
    }
    CHECK(error);
    return program;
}

static inline cl_kernel host_kernel(cl_program program, const char *name) {
    cl_int error = CL_SUCCESS;
    cl_kernel kernel = clCreateKernel(program, name, &error);
    CHECK(error);
    return kernel;
}

/* A read-write buffer that holds `content`, if that is given. */
static inline cl_mem host_buffer(const Host *host, size_t bytes, void *content) {
    cl_int error = CL_SUCCESS;
    cl_mem_flags flags = CL_MEM_READ_WRITE | (content ? CL_MEM_COPY_HOST_PTR : 0);
    cl_mem buffer = clCreateBuffer(host->context, flags, bytes, content, &error);
    CHECK(error);
    return buffer;
}

#endif
