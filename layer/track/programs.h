/* Programs, their code and their builds. */
#pragma once

#include "track/calls.h"

void track_source(const struct call *call, cl_program program, cl_uint count, const char *const *strings,
                  const size_t *lengths);
void track_binaries(const struct call *call, cl_program program, cl_uint count, const cl_device_id *devices,
                    const size_t *lengths, const unsigned char *const *binaries);
void track_code(const struct call *call, cl_program program, int8_t form, const void *code, size_t size);

cl_int program_build(const struct call *call, cl_program program, cl_uint device_count,
                     const cl_device_id *devices, const char *flags, program_callback notify, void *data);
cl_int program_compile(const struct call *call, cl_program program, cl_uint device_count,
                       const cl_device_id *devices, const char *flags, cl_uint header_count,
                       const cl_program *headers, const char **header_names, program_callback notify,
                       void *data);
cl_program program_link(const struct call *call, cl_context context, cl_uint device_count,
                        const cl_device_id *devices, const char *flags, cl_uint part_count,
                        const cl_program *parts, program_callback notify, void *data, cl_int *error);

void track_fetched_binaries(const struct call *call, unsigned char *const *binaries, size_t size);
