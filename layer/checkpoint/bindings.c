#include "checkpoint/bindings.h"

#include <stdlib.h>
#include <string.h>

#include "track/memory.h"

static struct bindings *new_bindings(struct object *kernel) {
    cl_uint count = 0;
    enum injection previous = internal_calls_begin(kernel->route);
    cl_int error =
        kernel->route->cl.clGetKernelInfo(kernel->handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    internal_calls_end(previous);
    struct bindings *bindings = error ? NULL : calloc(1, sizeof *bindings + count * sizeof(struct binding));
    if (bindings)
        bindings->count = count;
    return bindings;
}

struct bindings *bindings_of(struct object *kernel) {
    void *present = __atomic_load_n(&kernel->hook_data, __ATOMIC_ACQUIRE);
    if (present)
        return present;
    /* Several threads may launch one kernel object at once. */
    struct bindings *bindings = new_bindings(kernel);
    if (__atomic_compare_exchange_n(&kernel->hook_data, &present, bindings, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return bindings;
    free(bindings);
    return present;
}

static struct binding *cleared_binding(struct object *kernel, cl_uint index, size_t size) {
    struct bindings *bindings = bindings_of(kernel);
    if (!bindings || index >= bindings->count)
        return NULL;
    struct binding *binding = &bindings->arguments[index];
    *binding = (struct binding){.size = size, .value = binding->value, .capacity = binding->capacity};
    return binding;
}

static void keep_value(struct binding *binding, const void *value) {
    if (binding->size > binding->capacity) {
        free(binding->value);
        binding->value = malloc(binding->size);
        binding->capacity = binding->value ? binding->size : 0;
    }
    if (binding->value)
        memcpy(binding->value, value, binding->size);
    binding->form = binding->size <= binding->capacity ? BINDING_VALUE : BINDING_UNSET;
}

static struct object *object_in(const void *value, size_t size) {
    const void *handle = NULL;
    if (size != sizeof handle)
        return NULL;
    memcpy(&handle, value, sizeof handle);
    struct object *object = object_find(handle);
    bool passable = object && (is_memory_object(object) || object->kind == OBJECTS_KIND_SAMPLER ||
                               object->kind == OBJECTS_KIND_QUEUE);
    return passable ? object : NULL;
}

void bindings_set_argument(struct object *kernel, cl_uint index, size_t size, const void *value) {
    struct binding *binding = cleared_binding(kernel, index, size);
    if (!binding)
        return;
    struct object *object = value ? object_in(value, size) : NULL;
    if (object) {
        binding->form = BINDING_OBJECT;
        binding->handle = object->handle;
        binding->object_id = object->id;
        binding->footprint_bytes = is_memory_object(object) ? object->memory.bytes : 0;
    } else if (value) {
        keep_value(binding, value);
    } else {
        binding->form = BINDING_NO_VALUE;
    }
}

void bindings_set_pointer_argument(struct object *kernel, cl_uint index, const void *pointer) {
    struct binding *binding = cleared_binding(kernel, index, sizeof pointer);
    if (!binding)
        return;
    struct object *block = allocation_hold(pointer);
    binding->form = pointer ? BINDING_POINTER : BINDING_NO_VALUE;
    binding->handle = pointer;
    binding->footprint_bytes = block ? block->memory.bytes : 0;
    object_drop(block);
}

void bindings_set_device_address(struct object *kernel, cl_uint index) {
    struct binding *binding = cleared_binding(kernel, index, sizeof(cl_ulong));
    if (binding)
        binding->form = BINDING_DEVICE_ADDRESS;
}

void bindings_set_exec_info(struct object *kernel, cl_kernel_exec_info name, size_t size, const void *value) {
    enum { ARM_POINTERS = 0x40B8, ARM_SYSTEM = 0x40B9, USM_POINTERS = 0x4203, DEVICE_ADDRESSES = 0x5002 };
    struct bindings *bindings = bindings_of(kernel);
    if (!bindings)
        return;
    if (name == CL_KERNEL_EXEC_INFO_SVM_PTRS || name == ARM_POINTERS || name == USM_POINTERS ||
        name == DEVICE_ADDRESSES)
        bindings->listed_pointers = size > 0;
    else if ((name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM || name == ARM_SYSTEM) && value &&
             size == sizeof(cl_bool))
        bindings->system_pointers = *(const cl_bool *)value;
}

void bindings_clone(struct object *clone, struct object *original) {
    const struct bindings *from = bindings_of(original);
    struct bindings *to = bindings_of(clone);
    if (!from || !to || from->count != to->count)
        return;
    to->listed_pointers = from->listed_pointers;
    to->system_pointers = from->system_pointers;
    for (cl_uint index = 0; index < from->count; index++) {
        struct binding *binding = &to->arguments[index];
        *binding = from->arguments[index];
        binding->value = NULL;
        binding->capacity = 0;
        if (binding->form == BINDING_VALUE)
            keep_value(binding, from->arguments[index].value);
    }
}

void bindings_free(struct object *kernel) {
    struct bindings *bindings = kernel->hook_data;
    for (cl_uint index = 0; index < bindings->count; index++)
        free(bindings->arguments[index].value);
    free(bindings);
    kernel->hook_data = NULL;
}

uint64_t bindings_footprint_bytes(const struct bindings *bindings) {
    uint64_t bytes = 0;
    for (cl_uint index = 0; index < bindings->count; index++)
        bytes += bindings->arguments[index].footprint_bytes;
    return bytes;
}

uint64_t bindings_values_hash(const struct bindings *bindings) {
    uint64_t sum = 0;
    for (cl_uint index = 0; index < bindings->count; index++) {
        const struct binding *binding = &bindings->arguments[index];
        if (binding->form == BINDING_VALUE)
            sum = hash_chain(sum + hash_of(binding->value, binding->size), NULL);
    }
    return sum;
}

/* Types are not known here. A float from 2^-95 up, read as an integer, is beyond the limit, as is any
 * negative number. */
uint32_t bindings_count(const struct bindings *bindings, cl_uint index) {
    enum { LIMIT = 1 << 28 };
    if (index >= bindings->count || bindings->arguments[index].form != BINDING_VALUE)
        return 0;
    const struct binding *binding = &bindings->arguments[index];
    uint64_t value = binding->size == sizeof(uint32_t)   ? *(const uint32_t *)binding->value
                     : binding->size == sizeof(uint64_t) ? *(const uint64_t *)binding->value
                                                         : 0;
    return value < LIMIT ? (uint32_t)value : 0;
}
