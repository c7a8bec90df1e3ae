/* OpenCL's types and constants, so that the layer builds where no OpenCL header is installed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "generated/types.h"

struct cl_image_format {
    cl_channel_order image_channel_order;
    cl_channel_type image_channel_data_type;
};

struct cl_image_desc {
    cl_mem_object_type image_type;
    size_t image_width;
    size_t image_height;
    size_t image_depth;
    size_t image_array_size;
    size_t image_row_pitch;
    size_t image_slice_pitch;
    cl_uint num_mip_levels;
    cl_uint num_samples;
    cl_mem mem_object;
};

typedef struct {
    size_t origin;
    size_t size;
} cl_buffer_region;

#include "generated/dispatch.h"

#define EXPORT __attribute__((visibility("default")))
#ifdef __NO_INLINE__
#define ALWAYS_INLINE static inline
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#endif
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

ALWAYS_INLINE size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}
