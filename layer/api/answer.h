/* Answers a query in the manner of the clGet*Info functions. */
#pragma once

#include <string.h>

#include "api/opencl.h"

static inline cl_int answer(const void *content, size_t content_size, size_t size, void *value,
                            size_t *size_out) {
    if (value && size < content_size)
        return CL_INVALID_VALUE;
    if (value && content)
        memcpy(value, content, content_size);
    if (size_out)
        *size_out = content_size;
    return CL_SUCCESS;
}
