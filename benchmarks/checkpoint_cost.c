/* Usage: checkpoint_cost MIB [FILE]. Prints the seconds that one launch over a buffer takes, and then those
 * of a plain read of the buffer to FILE. The kernel changes every piece, so nothing is stored only once. */
#include "host.h"

#include <time.h>

static const char *source = "kernel void touch(global ulong *a) { a[get_global_id(0) * 4096] += 1; }"
                            "kernel void fill(global ulong *a) { a[get_global_id(0)] = get_global_id(0); }";

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double launch(const Host *host, cl_kernel kernel, cl_mem buffer, size_t items) {
    double start = seconds();
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(clEnqueueNDRangeKernel(host->queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    CHECK(clFinish(host->queue));
    return seconds() - start;
}

static double read_to_file(const Host *host, cl_mem buffer, size_t bytes, const char *path) {
    double start = seconds();
    void *content = malloc(bytes);
    FILE *file = fopen(path, "wb");
    CHECK(clEnqueueReadBuffer(host->queue, buffer, CL_TRUE, 0, bytes, content, 0, NULL, NULL));
    CHECK(fwrite(content, 1, bytes, file) != bytes || fclose(file));
    free(content);
    return seconds() - start;
}

int main(int count, char **words) {
    size_t bytes = strtoul(words[1], NULL, 10) << 20;
    Host host = host_open();
    cl_program program = host_program(&host, source, "");
    cl_kernel touch = host_kernel(program, "touch");
    cl_mem buffer = host_buffer(&host, bytes, NULL);
    launch(&host, host_kernel(program, "fill"), buffer, bytes / 8);
    launch(&host, touch, buffer, bytes / 8 / 4096);
    printf("%f\n", launch(&host, touch, buffer, bytes / 8 / 4096));
    if (count > 2) {
        printf("%f\n", read_to_file(&host, buffer, bytes, words[2]));
    }
    return 0;
}
