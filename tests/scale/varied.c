/* A short program that leaves rows in most of a trace's tables. */
#include "host.h"

#include "clprof.h"

static const char SOURCE[] =
    "kernel void gather(global float *out, global const float *in, local float *tile, int stride) {\n"
    "    size_t i = get_global_id(0), lane = get_local_id(0);\n"
    "    tile[lane] = in[i * stride % 256];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    if (lane % 3) out[i] = 2 * tile[63 - lane];\n"
    "}\n";

int main(void) {
    static float data[256] = {1, 2, 3};
    const size_t items = 256, group = 64;
    Host host = host_open();
    cl_kernel gather = host_kernel(host_program(&host, SOURCE, ""), "gather");
    cl_mem out = host_buffer(&host, sizeof data, data), in = host_buffer(&host, sizeof data, data);
    for (int step = 0; step < 12; step++) {
        int stride = 8 + step % 2;
        clprof_range_push("step");
        CHECK(clSetKernelArg(gather, 0, sizeof out, &out));
        CHECK(clSetKernelArg(gather, 1, sizeof in, &in));
        CHECK(clSetKernelArg(gather, 2, group * sizeof(float), NULL));
        CHECK(clSetKernelArg(gather, 3, sizeof stride, &stride));
        CHECK(clEnqueueNDRangeKernel(host.queue, gather, 1, NULL, &items, &group, 0, NULL, NULL));
        CHECK(clFinish(host.queue));
        clprof_range_pop();
    }
    clprof_pause();
    CHECK(clFinish(host.queue));
    clprof_resume();
    CHECK(clEnqueueReadBuffer(host.queue, out, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    return 0;
}
