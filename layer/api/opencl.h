/* OpenCL's types and constants, so that the layer builds where no OpenCL header is installed. */
#pragma once

#include "base/compiler.h"
#include "generated/api/types.h"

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

#include "generated/api/dispatch.h"
