/* The program whose traces are kept here, one for each format version. Those files never change. For a new
 * version: clprof record --checkpoint --stacks -o N -- ./host; clprof replay N; tar -caf N.tar.xz N */
#include "host.h"
#include "clprof.h"

int main(void) {
    static const char source[] = "__kernel void spread(__global float *out, __global const float *in) {\n"
                                 "    out[STRIDE * get_global_id(0)] = in[get_global_id(0)] + 1.0f;\n"
                                 "}\n";
    static float values[512];
    size_t global = 256, local = 64;
    Host host = host_open();
    cl_kernel kernel = host_kernel(host_program(&host, source, "-DSTRIDE=2"), "spread");
    cl_mem out = host_buffer(&host, sizeof values, values), in = host_buffer(&host, sizeof values, values);
    CHECK(clSetKernelArg(kernel, 0, sizeof out, &out));
    CHECK(clSetKernelArg(kernel, 1, sizeof in, &in));
    cl_int refusal = clSetKernelArg(kernel, 2, sizeof in, &in);
    clprof_range_push("solve");
    for (int launch = 0; launch < 3; launch++) {
        CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
    }
    CHECK(clEnqueueReadBuffer(host.queue, out, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    clprof_range_pop();
    return refusal != CL_INVALID_ARG_INDEX;
}
