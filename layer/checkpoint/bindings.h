/* The values that the application has given a kernel object's arguments. */
#pragma once

#include "track/objects.h"

enum binding_form {
    BINDING_UNSET,
    BINDING_VALUE,
    BINDING_NO_VALUE,
    BINDING_OBJECT,
    BINDING_POINTER,
    BINDING_DEVICE_ADDRESS
};

struct binding {
    enum binding_form form;
    size_t size;
    /* A value's bytes, in `capacity` bytes of the heap. */
    void *value;
    size_t capacity;
    /* An object's handle, or an SVM or USM pointer. */
    const void *handle;
    /* Tells the object from a later one that has its handle. */
    uint64_t object_id;
    size_t footprint_bytes;
};

struct bindings {
    /* Belongs to selection.c, and is guarded by its lock. */
    struct name_record *name;
    /* Whether clSetKernelExecInfo gave the kernel memory beyond its arguments. */
    bool listed_pointers;
    bool system_pointers;
    cl_uint count;
    struct binding arguments[];
};

/* NULL if memory ran out or the driver does not know the kernel. */
struct bindings *bindings_of(struct object *kernel);

/* The wrappers call these once the driver has accepted the value. */
void bindings_set_argument(struct object *kernel, cl_uint index, size_t size, const void *value);
void bindings_set_pointer_argument(struct object *kernel, cl_uint index, const void *pointer);
void bindings_set_device_address(struct object *kernel, cl_uint index);
void bindings_set_exec_info(struct object *kernel, cl_kernel_exec_info name, size_t size, const void *value);

void bindings_clone(struct object *clone, struct object *original);
void bindings_free(struct object *kernel);

/* The sizes of the memory objects and blocks among the arguments, summed. */
uint64_t bindings_footprint_bytes(const struct bindings *bindings);
/* A hash of the arguments that are passed by value. */
uint64_t bindings_values_hash(const struct bindings *bindings);
/* An argument's value, if it could be a count, such as of a loop's trips; else 0. */
uint32_t bindings_count(const struct bindings *bindings, cl_uint index);
