/* Builds a kernel `fill` in the way that argv[1] names, runs it, and prints what it sees. */
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

static const char *pieces[] = {"#include \"value.h\"\n", "kernel void fill(global int *a) {\n",
                               "    a[get_global_id(0)] = VALUE + EXTRA + 1;\n}\n"};
static const char value[] = "#define VALUE 10\n";

static cl_program from(const Host *host, cl_uint count, const char **strings) {
    cl_int error = CL_SUCCESS;
    cl_program program = clCreateProgramWithSource(host->context, count, strings, NULL, &error);
    CHECK(error);
    return program;
}

static cl_program linked(const Host *host, const char *options) {
    const char *other = "int unused(void) { return 0; }\n", *name = "value.h", *text = value;
    cl_program header = from(host, 1, &text), parts[] = {from(host, 3, pieces), from(host, 1, &other)};
    CHECK(clCompileProgram(parts[0], 0, NULL, options, 1, &header, &name, NULL, NULL));
    CHECK(clCompileProgram(parts[1], 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    cl_int error = CL_SUCCESS;
    cl_program program = clLinkProgram(host->context, 0, NULL, NULL, 2, parts, NULL, NULL, &error);
    CHECK(error);
    return program;
}

static void save(cl_program program) {
    size_t size = 0;
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    FILE *file = fopen("cache.bin", "wb");
    fwrite(binary, 1, size, file);
    fclose(file);
    free(binary);
}

static cl_program loaded(const Host *host) {
    static unsigned char binary[1 << 22];
    const unsigned char *start = binary;
    FILE *file = fopen("cache.bin", "rb");
    size_t size = fread(binary, 1, sizeof binary, file);
    fclose(file);
    cl_int error = CL_SUCCESS;
    cl_program program =
        clCreateProgramWithBinary(host->context, 1, &host->device, &size, &start, NULL, &error);
    CHECK(error);
    return program;
}

static void show(const Host *host, cl_kernel kernel) {
    cl_int result = 0;
    cl_mem buffer = host_buffer(host, sizeof result, &result);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(clEnqueueTask(host->queue, kernel, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(host->queue, buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    CHECK(clReleaseMemObject(buffer));
    printf("%d\n", result);
}

static void run(const char *way, const char *options) {
    Host host = host_open();
    bool is_linked = strcmp(way, "link") == 0, is_loaded = strcmp(way, "load") == 0;
    cl_program program = is_linked   ? linked(&host, options)
                         : is_loaded ? loaded(&host)
                                     : from(&host, 3, pieces);
    if (!is_linked)
        CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    cl_kernel kernel = NULL, first = host_kernel(program, "fill");
    CHECK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    CHECK(clReleaseKernel(first));
    CHECK(clReleaseProgram(program));
    cl_int error = CL_SUCCESS;
    cl_kernel clone = clCloneKernel(kernel, &error);
    CHECK(error);
    show(&host, clone);

    cl_program own = NULL;
    CHECK(clGetKernelInfo(clone, CL_KERNEL_PROGRAM, sizeof own, &own, NULL));
    CHECK(own != program);
    if (strcmp(way, "save") == 0) {
        char source[512] = "";
        CHECK(clGetProgramInfo(own, CL_PROGRAM_SOURCE, sizeof source, source, NULL));
        CHECK(!strstr(source, pieces[0]) || !strstr(source, pieces[2]));
        save(own);
    }
    CHECK(clReleaseKernel(clone));
    CHECK(clReleaseKernel(kernel));
}

int main(int count, char **words) {
    if (strcmp(words[1], "fork") == 0 && fork() != 0)
        wait(NULL);
    run(words[1], count > 2 ? words[2] : "-I inc -DEXTRA=0");
}
