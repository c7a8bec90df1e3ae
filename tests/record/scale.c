/* Launches `scale` as often as its argument says, and prints the first element. */
#include "host.h"

int main(int argc, char **argv) {
    int launches = argc > 1 ? atoi(argv[1]) : 3;
    Host host = host_open();
    const char *source = "kernel void scale(global int *a) {\n    a[get_global_id(0)] *= 2;\n}\n";
    cl_kernel kernel = host_kernel(host_program(&host, source, ""), "scale");
    int values[256] = {1};
    size_t items = 256, group = 64;
    cl_mem buffer = host_buffer(&host, sizeof values, values);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    for (int i = 0; i < launches; i++) {
        CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
    }
    CHECK(clEnqueueReadBuffer(host.queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    printf("%d\n", values[0]);
    return argc > 2 ? atoi(argv[2]) : 0;
}
