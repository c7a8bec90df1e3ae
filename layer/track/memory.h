/* Buffers, images, SVM and USM, and how many bytes a command on them covers. */
#pragma once

#include "track/calls.h"

/* For a command that has no size, or whose size cannot be told. */
#define NO_BYTES SIZE_MAX

static inline bool is_memory_object(const struct object *object) {
    return object->kind == OBJECTS_KIND_BUFFER || object->kind == OBJECTS_KIND_IMAGE ||
           object->kind == OBJECTS_KIND_PIPE;
}

static inline struct object *memory_find(cl_mem handle) {
    struct object *object = object_find(handle);
    return object && is_memory_object(object) ? object : NULL;
}

/* A buffer, pipe or SVM block. */
void track_sized(const struct call *call, int kind, void *handle, cl_mem_flags flags, size_t size);
void track_sub_buffer(const struct call *call, cl_mem buffer, cl_mem_flags flags,
                      const cl_buffer_region *region);
void track_image(const struct call *call, cl_mem image, cl_mem_flags flags, const cl_image_desc *description);
void track_foreign_memory(const struct call *call, cl_mem handle, cl_mem_flags flags);
void track_usm(const struct call *call, void *address, size_t size);
/* A block of cl_khr_unified_svm. */
void track_unified_svm(const struct call *call, void *address, cl_uint type_index, size_t size);

void allocation_insert(struct object *allocation);
void allocation_freeing(const struct object *context, const void *address);
void allocations_freed(const struct call *call, cl_uint count, void *const *addresses);

/* Mappings are remembered so that an unmap has a size. `memory` is NULL for SVM. */
void mapping_add(cl_mem memory, const void *address, size_t size);
size_t mapping_bytes(cl_mem memory, const void *address);
void mapping_remove(cl_mem memory, const void *address);

/* These run before the driver has checked the arguments. */
size_t region_bytes(const size_t *region);
size_t image_bytes(cl_mem image, const size_t *region);
size_t memories_bytes(cl_uint count, const cl_mem *memories);
size_t allocations_bytes(cl_uint count, const void *const *addresses, const size_t *sizes);
int8_t copy_kind(const void *to, const void *from);

void memory_forked(void);
