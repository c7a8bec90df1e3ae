/* Preloaded into an application, this makes the changes to the host that `clprof tune` asks for.
 *
 *   TUNED_KERNEL     the kernel's name
 *   TUNED_LAUNCHES   for each shape, 12 numbers: its global and local size, then the new ones; 0 is NULL
 *   TUNED_OPTIONS    added to every build
 *   TUNED_FROM, _TO  a source that equals the first file is replaced by the second */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), #name))

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

/* It stays allocated. Empty if the variable names no file. */
static char *file_named_by(const char *name) {
    char *text = NULL;
    size_t room = 0;
    FILE *file = fopen(variable(name), "r");
    bool is_read = file && getdelim(&text, &room, 0, file) > 0;
    if (file)
        fclose(file);
    return is_read ? text : "";
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *error) {
    const char *rest = file_named_by("TUNED_FROM"), *tuned = file_named_by("TUNED_TO");
    for (cl_uint index = 0; index < count && rest; index++) {
        size_t length = strnlen(strings[index], lengths && lengths[index] ? lengths[index] : SIZE_MAX);
        rest = strncmp(rest, strings[index], length) == 0 ? rest + length : NULL;
    }
    if (rest && !*rest && *tuned)
        return NEXT(clCreateProgramWithSource)(context, 1, &tuned, NULL, error);
    return NEXT(clCreateProgramWithSource)(context, count, strings, lengths, error);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
    char *all = NULL;
    if (asprintf(&all, "%s %s", options ? options : "", variable("TUNED_OPTIONS")) < 0)
        return CL_OUT_OF_HOST_MEMORY;
    cl_int result = NEXT(clBuildProgram)(program, count, devices, all, notify, data);
    free(all);
    return result;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint waits,
                              const cl_event *wait_list, cl_event *event) {
    char name[256] = "";
    NEXT(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    char *rest = (char *)(strcmp(name, variable("TUNED_KERNEL")) == 0 ? variable("TUNED_LAUNCHES") : "");
    size_t sizes[4][3];
    while (*rest) {
        for (int index = 0; index < 12; index++)
            sizes[index / 3][index % 3] = strtoull(rest, &rest, 10);
        bool matches = true;
        for (cl_uint axis = 0; axis < axes; axis++)
            matches &= sizes[0][axis] == global[axis] && sizes[1][axis] == (local ? local[axis] : 0);
        if (matches) {
            global = sizes[2];
            local = sizes[3][0] ? sizes[3] : NULL;
            break;
        }
    }
    return NEXT(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, global, local, waits, wait_list, event);
}
