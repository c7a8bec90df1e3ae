#include "checkpoint/capture.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"

bool capture_skip(struct capture *capture, const char *format, ...) {
    if (!capture_is_skipped(capture)) {
        va_list values;
        va_start(values, format);
        vsnprintf(capture->reason, sizeof capture->reason, format, values);
        va_end(values);
    }
    return false;
}

static bool is_buffer(const struct object *object) {
    return object && object->kind == OBJECTS_KIND_BUFFER;
}

static bool uses_host_pointer(const struct object *memory) {
    bool has_base =
        is_buffer(memory->parent) || (memory->parent && memory->parent->kind == OBJECTS_KIND_IMAGE);
    return memory->memory.flags & CL_MEM_USE_HOST_PTR || memory->made_by == FUNCTION_clImportMemoryARM ||
           (has_base && uses_host_pointer(memory->parent));
}

static void set_buffer_span(struct argument *argument, const struct object *buffer) {
    bool is_part = is_buffer(buffer->parent);
    argument->span = (struct region){
        .kind = CHECKPOINT_MEMORIES_KIND_BUFFER,
        .root = is_part ? buffer->parent->id : buffer->id,
        .source = buffer->handle,
        .origin = is_part ? buffer->memory.origin : 0,
        .bytes = buffer->memory.bytes,
        .is_whole_buffer = !is_part,
    };
    argument->row.bytes = (int64_t)buffer->memory.bytes;
}

/* Drivers before OpenCL 1.2 lack some of these queries, for which 0 is right. */
static size_t image_size(const struct route *route, cl_mem image, cl_image_info name) {
    size_t value = 0;
    route->cl.clGetImageInfo(image, name, sizeof value, &value, NULL);
    return value;
}

static bool has_levels(const struct route *route, cl_mem image, cl_image_info name) {
    cl_uint count = 0;
    route->cl.clGetImageInfo(image, name, sizeof count, &count, NULL);
    return count > 1;
}

static void describe_extents(const struct route *route, struct argument *argument, cl_mem image,
                             cl_uint type) {
    bool is_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    bool is_solid = type == CL_MEM_OBJECT_IMAGE3D;
    bool has_rows = is_solid || type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    size_t width = image_size(route, image, CL_IMAGE_WIDTH);
    size_t height = has_rows ? image_size(route, image, CL_IMAGE_HEIGHT) : 0;
    size_t depth = is_solid ? image_size(route, image, CL_IMAGE_DEPTH) : 0;
    size_t layers = is_array ? image_size(route, image, CL_IMAGE_ARRAY_SIZE) : 0;
    argument->row.image_width = (struct maybe_u64)SOME(width);
    argument->row.image_height = (struct maybe_u64)SOME(height);
    argument->row.image_depth = (struct maybe_u64)SOME(depth);
    argument->row.image_layers = (struct maybe_u64)SOME(layers);
    size_t outermost = depth + layers ? depth + layers : 1;
    argument->span.pixels[0] = width;
    argument->span.pixels[1] = has_rows ? height : outermost;
    argument->span.pixels[2] = has_rows ? outermost : 1;
}

static bool describe_image(struct capture *capture, struct argument *argument, const struct object *object) {
    const struct route *route = capture->route;
    cl_mem image = object->handle;
    cl_mem_object_type type = 0;
    struct cl_image_format format = {0};
    if (route->cl.clGetMemObjectInfo(image, CL_MEM_TYPE, sizeof type, &type, NULL) ||
        route->cl.clGetImageInfo(image, CL_IMAGE_FORMAT, sizeof format, &format, NULL)) {
        return capture_skip(capture, "the driver does not describe the image in argument %u",
                            argument->row.index);
    }
    if (has_levels(route, image, CL_IMAGE_NUM_MIP_LEVELS) || has_levels(route, image, CL_IMAGE_NUM_SAMPLES))
        return capture_skip(capture, "argument %u is a mipmapped or multisampled image", argument->row.index);
    argument->row.kind = CHECKPOINT_ARGUMENTS_KIND_IMAGE;
    argument->row.image_type = (struct maybe_u32)SOME(type);
    argument->row.image_order = (struct maybe_u32)SOME(format.image_channel_order);
    argument->row.image_data_type = (struct maybe_u32)SOME(format.image_channel_data_type);
    describe_extents(route, argument, image, type);
    if (is_buffer(object->parent)) {
        size_t row_bytes = type == CL_MEM_OBJECT_IMAGE2D ? image_size(route, image, CL_IMAGE_ROW_PITCH) : 0;
        argument->row.image_row_bytes = (struct maybe_u64)SOME(row_bytes);
        set_buffer_span(argument, object->parent);
        return true;
    }
    size_t pixels = argument->span.pixels[0] * argument->span.pixels[1] * argument->span.pixels[2];
    size_t bytes = pixels * image_size(route, image, CL_IMAGE_ELEMENT_SIZE);
    argument->span.kind = CHECKPOINT_MEMORIES_KIND_IMAGE;
    argument->span.root = object->id;
    argument->span.source = image;
    argument->span.bytes = bytes;
    argument->row.bytes = (int64_t)bytes;
    return true;
}

static cl_uint sampler_setting(const struct route *route, cl_sampler sampler, cl_sampler_info name) {
    cl_uint value = 0;
    route->cl.clGetSamplerInfo(sampler, name, sizeof value, &value, NULL);
    return value;
}

static void describe_sampler(const struct route *route, struct checkpoint_arguments_row *row,
                             cl_sampler sampler) {
    row->kind = CHECKPOINT_ARGUMENTS_KIND_SAMPLER;
    row->sampler_normalized =
        (struct maybe_bool)SOME(sampler_setting(route, sampler, CL_SAMPLER_NORMALIZED_COORDS));
    row->sampler_addressing =
        (struct maybe_u32)SOME(sampler_setting(route, sampler, CL_SAMPLER_ADDRESSING_MODE));
    row->sampler_filter = (struct maybe_u32)SOME(sampler_setting(route, sampler, CL_SAMPLER_FILTER_MODE));
}

static bool describe_object(struct capture *capture, struct argument *argument,
                            const struct binding *binding) {
    cl_uint index = argument->row.index;
    const struct object *object = object_find(binding->handle);
    if (!object || object->id != binding->object_id)
        return capture_skip(capture, "the application released argument %u before the launch", index);
    argument->row.object = (struct maybe_u32)SOME((uint32_t)object->id);
    switch (object->kind) {
    case OBJECTS_KIND_BUFFER:
        argument->row.kind = CHECKPOINT_ARGUMENTS_KIND_BUFFER;
        argument->row.flags = (struct maybe_u64)SOME(object->memory.flags);
        capture->uses_host_memory |= uses_host_pointer(object);
        set_buffer_span(argument, object);
        return true;
    case OBJECTS_KIND_IMAGE:
        argument->row.flags = (struct maybe_u64)SOME(object->memory.flags);
        capture->uses_host_memory |= uses_host_pointer(object);
        return describe_image(capture, argument, object);
    case OBJECTS_KIND_SAMPLER:
        describe_sampler(capture->route, &argument->row, object->handle);
        return true;
    case OBJECTS_KIND_PIPE:
        return capture_skip(capture, "argument %u is a pipe, whose content OpenCL gives no way to copy",
                            index);
    default:
        return capture_skip(capture, "argument %u is a device queue, and replay runs no child kernels",
                            index);
    }
}

/* The whole block is kept, since a kernel may index backwards from a pointer into its middle. */
static bool describe_pointer(struct capture *capture, struct argument *argument, const void *pointer) {
    struct object *block = allocation_hold(pointer);
    if (!block) {
        return capture_skip(capture,
                            "argument %u points outside every SVM and USM block, so its extent is unknown",
                            argument->row.index);
    }
    if (block->made_by == FUNCTION_clSVMAllocARM) {
        object_drop(block);
        return capture_skip(capture, "argument %u is Arm's own SVM, which checkpoints do not copy",
                            argument->row.index);
    }
    bool is_svm = block->kind == OBJECTS_KIND_SVM;
    bool has_atomics = is_svm && block->memory.flags & CL_MEM_SVM_ATOMICS;
    size_t offset = (uintptr_t)pointer - (uintptr_t)block->handle;
    argument->span = (struct region){
        .kind = is_svm ? CHECKPOINT_MEMORIES_KIND_SVM : CHECKPOINT_MEMORIES_KIND_USM,
        .root = block->id,
        .source = block->handle,
        .origin = (uintptr_t)block->handle,
        .bytes = block->memory.bytes,
        .host_visible =
            block->made_by != FUNCTION_clSVMAlloc || block->memory.flags & CL_MEM_SVM_FINE_GRAIN_BUFFER,
    };
    capture->uses_host_memory = true;
    argument->row.kind = CHECKPOINT_ARGUMENTS_KIND_POINTER;
    argument->row.bytes = (int64_t)(block->memory.bytes - offset);
    argument->row.offset = (struct maybe_i64)SOME((int64_t)offset);
    argument->row.object = (struct maybe_u32)SOME((uint32_t)block->id);
    argument->row.flags = (struct maybe_u64)SOME(block->memory.flags);
    object_drop(block);
    return !has_atomics ||
           capture_skip(
               capture,
               "argument %u is SVM with atomics, through which the host may talk to the running kernel",
               argument->row.index);
}

/* Every object of a driver starts with the address of its dispatch table. */
static bool is_handle(const struct binding *binding, cl_kernel kernel) {
    const void *handle = NULL;
    const void *table = NULL;
    if (binding->size != sizeof handle)
        return false;
    memcpy(&handle, binding->value, sizeof handle);
    return handle && memory_read(&table, handle, sizeof table) == sizeof table && table &&
           table == *(const void *const *)kernel;
}

static bool describe(struct capture *capture, struct argument *argument, const struct binding *binding,
                     cl_kernel kernel) {
    argument->row.bytes = (int64_t)binding->size;
    switch (binding->form) {
    case BINDING_VALUE:
        if (is_handle(binding, kernel))
            return capture_skip(
                capture, "argument %u is an object that was made by a call that clprof does not follow",
                argument->row.index);
        argument->row.kind = CHECKPOINT_ARGUMENTS_KIND_VALUE;
        argument->row.value = (struct bytes){binding->value, binding->size};
        return true;
    case BINDING_NO_VALUE:
        argument->row.kind = CHECKPOINT_ARGUMENTS_KIND_NO_VALUE;
        return true;
    case BINDING_OBJECT:
        return describe_object(capture, argument, binding);
    case BINDING_POINTER:
        return describe_pointer(capture, argument, binding->handle);
    case BINDING_DEVICE_ADDRESS:
        return capture_skip(capture,
                            "argument %u is a buffer's device address, which checkpoints do not follow",
                            argument->row.index);
    default:
        return capture_skip(capture, "argument %u was set by a call that clprof does not follow",
                            argument->row.index);
    }
}

static bool overlap(const struct region *one, const struct region *other) {
    return one->root == other->root && one->origin < other->origin + other->bytes &&
           other->origin < one->origin + one->bytes;
}

/* Only overlapping spans merge: another queue may be writing the gap between two sub-buffers. */
static void add_region(struct capture *capture, struct region span) {
    cl_uint kept = 0;
    for (cl_uint index = 0; index < capture->region_count; index++) {
        struct region other = capture->regions[index];
        if (!overlap(&span, &other)) {
            capture->regions[kept++] = other;
            continue;
        }
        uint64_t end = span.origin + span.bytes;
        uint64_t other_end = other.origin + other.bytes;
        span.origin = other.origin < span.origin ? other.origin : span.origin;
        span.bytes = (other_end > end ? other_end : end) - span.origin;
        if (other.is_whole_buffer) {
            span.source = other.source;
            span.is_whole_buffer = true;
        }
    }
    capture->regions[kept] = span;
    capture->region_count = kept + 1;
}

static void place_arguments(struct capture *capture) {
    for (cl_uint region = 0; region < capture->region_count; region++) {
        capture->footprint_bytes += capture->regions[region].bytes;
        for (cl_uint index = 0; index < capture->argument_count; index++) {
            struct argument *argument = &capture->arguments[index];
            if (argument->span.source && overlap(&argument->span, &capture->regions[region])) {
                argument->row.memory = (struct maybe_u32)SOME(region);
                argument->row.offset.known = true;
                argument->row.offset.value +=
                    (int64_t)(argument->span.origin - capture->regions[region].origin);
            }
        }
    }
}

static void describe_arguments(struct capture *capture, const struct bindings *bindings, cl_kernel kernel) {
    for (cl_uint index = 0; index < bindings->count; index++) {
        struct argument *argument = &capture->arguments[index];
        argument->row.index = index;
        if (!describe(capture, argument, &bindings->arguments[index], kernel))
            return;
        if (argument->span.source)
            add_region(capture, argument->span);
        capture->argument_count++;
    }
    place_arguments(capture);
    if (bindings->listed_pointers || bindings->system_pointers)
        capture_skip(capture, "it follows pointers to memory beyond its arguments (clSetKernelExecInfo)");
}

struct capture *capture_new(const struct launch *launch, const struct bindings *bindings) {
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture)
        return NULL;
    size_t room = (size_t)bindings->count + 1;
    capture->route = launch->route;
    capture->arguments = calloc(room, sizeof *capture->arguments);
    capture->regions = calloc(room, sizeof *capture->regions);
    capture->copies = calloc(room * (1 + PHASE_COUNT), sizeof *capture->copies);
    if (!capture->arguments || !capture->regions || !capture->copies) {
        capture_free(capture);
        return NULL;
    }
    describe_arguments(capture, bindings, launch->kernel->handle);
    return capture;
}

void capture_free(struct capture *capture) {
    free(capture->arguments);
    free(capture->regions);
    free(capture->copies);
    free(capture);
}

uint64_t capture_copies_bytes(const struct capture *capture) {
    uint64_t bytes = 0;
    for (cl_uint index = 0; index < capture->region_count; index++)
        bytes += capture->regions[index].bytes * region_phases(&capture->regions[index]);
    return bytes;
}

bool capture_write_rows(struct capture *capture) {
    bool written = true;
    for (cl_uint index = 0; index < capture->argument_count; index++) {
        capture->arguments[index].row.checkpoint = capture->id;
        written &= checkpoint_arguments_write(&capture->arguments[index].row);
    }
    for (cl_uint index = 0; index < capture->region_count; index++) {
        const struct region *region = &capture->regions[index];
        written &= checkpoint_memories_write(&(struct checkpoint_memories_row){
            .checkpoint = capture->id,
            .index = index,
            .kind = region->kind,
            .bytes = (int64_t)region->bytes,
            .origin = region->origin,
            .host_visible = region->host_visible,
        });
    }
    return written;
}
