/* Threads with a queue each, inside named ranges; then a build and a call that fail. */
#include "clprof.h"
#include "host.h"

#include <pthread.h>

enum { THREADS = 3, STEPS = 6, SIDE = 256 };

static const char *const SOURCE =
    "#define TILE 16\n"
    "/* Rows in, columns out,\n"
    "   through a tile that is not padded. */\n"
    "__kernel void tiled(__global float *out, __global const float *in, int side) {\n"
    "\t__local float tile[TILE][TILE];\n"
    "\tint x = get_local_id(0), y = get_local_id(1);\n"
    "\tint left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;\n"
    "\ttile[y][x] = in[(top + y) * side + left + x];\n"
    "\tbarrier(CLK_LOCAL_MEM_FENCE);\n"
    "\tout[(left + y) * side + top + x] = tile[x][y];\n"
    "}\n"
    "__kernel void naive(__global float *out, __global const float *in, int side) {\n"
    "\tint x = get_global_id(0), y = get_global_id(1);\n"
    "\tfloat value = in[y * side + x];\n"
    "\tif (x & 1)\n"
    "\t\tvalue = value * value + 1; // </script><script>document.title = 'ran'</script> \x1b[31m \xff\n"
    "\tout[x * side + y] = value;\n"
    "}\n";

static Host host;
static cl_program program;

static void launch(cl_command_queue queue, cl_kernel kernel, cl_mem out, cl_mem in) {
    size_t global[] = {SIDE, SIDE};
    size_t local[] = {16, 16};
    cl_int side = SIDE;
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &out));
    CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), &in));
    CHECK(clSetKernelArg(kernel, 2, sizeof side, &side));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, local, 0, NULL, NULL));
}

static void *work(void *name) {
    size_t bytes = sizeof(float) * SIDE * SIDE;
    float *picture = calloc(1, bytes);
    cl_command_queue queue = host_queue(&host, 0);
    cl_mem first = host_buffer(&host, bytes, picture);
    cl_mem second = host_buffer(&host, bytes, picture);
    cl_kernel naive = host_kernel(program, "naive");
    cl_kernel tiled = host_kernel(program, "tiled");
    clprof_range_push(name);
    for (int step = 0; step < STEPS; step++) {
        clprof_range_push("step");
        CHECK(clEnqueueWriteBuffer(queue, first, CL_FALSE, 0, bytes, picture, 0, NULL, NULL));
        launch(queue, naive, second, first);
        launch(queue, tiled, first, second);
        CHECK(clEnqueueReadBuffer(queue, first, CL_TRUE, 0, bytes, picture, 0, NULL, NULL));
        clprof_range_pop();
    }
    clprof_range_pop();
    free(picture);
    return NULL;
}

int main(void) {
    char *names[THREADS] = {"solve", "=1+1 </script><img src=x>", "[bold]\x1b[31m\xff"};
    const char *broken = "#error </script><b>[red]unbuildable\n";
    pthread_t threads[THREADS];
    host = host_open();
    program = host_program(&host, SOURCE, NULL);
    for (int i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, work, names[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    cl_program failing = clCreateProgramWithSource(host.context, 1, &broken, NULL, NULL);
    return clBuildProgram(failing, 1, &host.device, NULL, NULL, NULL) != CL_BUILD_PROGRAM_FAILURE;
}
