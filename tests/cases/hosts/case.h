/* A host that holds several cases, one of which its first argument names. */
#ifndef TEST_CASE_H
#define TEST_CASE_H

#include "host.h"

#include <time.h>
#include <unistd.h>

#define ITEMS 64
#define BYTES (ITEMS * sizeof(int))
#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* One source for all hosts, so that the driver compiles it once. */
static const char SOURCE[] = "kernel void add(global int *a, int n) { a[get_global_id(0)] += n; }\n"
                             "kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }\n"
                             "kernel void poke(global int *a, ulong at) { a[at] = 1; }\n";

typedef struct {
    const char *name;
    void (*run)(void);
} Case;

static Host host;
static cl_program program;
/* Adds 1 to each element of `buffer`, which starts as zeros. */
static cl_kernel add;
static cl_mem buffer;
/* The host's second argument. */
static const char *detail = "";

static inline cl_kernel adder(cl_mem memory, int amount) {
    cl_kernel kernel = host_kernel(program, "add");
    CHECK(clSetKernelArg(kernel, 0, sizeof memory, &memory));
    CHECK(clSetKernelArg(kernel, 1, sizeof amount, &amount));
    return kernel;
}

static inline cl_mem zeros(void) {
    int values[ITEMS] = {0};
    return host_buffer(&host, BYTES, values);
}

static inline void prepare(void) {
    host = host_open();
    program = host_program(&host, SOURCE, "");
    buffer = zeros();
    add = adder(buffer, 1);
}

/* `gate` and `event` may be NULL. */
static inline void launch_on(cl_command_queue queue, cl_kernel kernel, cl_event gate, cl_event *event) {
    size_t items = ITEMS, group = 8;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, !!gate, gate ? &gate : NULL, event));
}

static inline void launch(int times) {
    for (int i = 0; i < times; i++) {
        launch_on(host.queue, add, NULL, NULL);
    }
}

static inline int first_of(cl_mem memory) {
    int value = -1;
    CHECK(clEnqueueReadBuffer(host.queue, memory, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    return value;
}

static inline cl_event new_gate(void) {
    cl_int error = CL_SUCCESS;
    cl_event gate = clCreateUserEvent(host.context, &error);
    CHECK(error);
    return gate;
}

static inline cl_int status_of(cl_event event) {
    cl_int status = 0;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

static inline int run_case(const Case *cases, size_t count, int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    detail = argc > 2 ? argv[2] : "";
    for (size_t i = 0; argc > 1 && i < count; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return 0;
        }
    }
    fprintf(stderr, "no such case\n");
    return 97;
}

#define CASE(function)                                                                                       \
    { #function, function }
#define MAIN(...)                                                                                            \
    int main(int argc, char **argv) {                                                                        \
        const Case cases[] = {__VA_ARGS__};                                                                  \
        return run_case(cases, COUNT(cases), argc, argv);                                                    \
    }

#endif
