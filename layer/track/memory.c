#include "track/memory.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* A node of either tree. Allocations are ordered by range, and mappings by memory and address. */
struct interval {
    const void *start;
    size_t size;
    struct object *allocation;
    cl_mem memory;
    size_t times_mapped;
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static void *allocations;
static void *mappings;

static void track_memory(const struct call *call, int kind, void *handle, struct object *parent,
                         struct memory memory) {
    struct object *object = object_new(call, kind, handle, parent);
    if (object)
        object->memory = memory;
    object_publish(object);
}

void track_sized(const struct call *call, int kind, void *handle, cl_mem_flags flags, size_t size) {
    track_memory(call, kind, handle, call->subject, (struct memory){.flags = flags, .bytes = size});
}

void track_sub_buffer(const struct call *call, cl_mem buffer, cl_mem_flags flags,
                      const cl_buffer_region *region) {
    struct memory memory = {.flags = flags, .bytes = region->size, .origin = region->origin};
    track_memory(call, OBJECTS_KIND_BUFFER, buffer, call->subject, memory);
}

static struct memory measure(const struct call *call, cl_mem handle, cl_mem_flags flags, bool is_image) {
    struct memory memory = {.flags = flags};
    call->route->cl.clGetMemObjectInfo(handle, CL_MEM_SIZE, sizeof(size_t), &memory.bytes, NULL);
    if (is_image)
        call->route->cl.clGetImageInfo(handle, CL_IMAGE_ELEMENT_SIZE, sizeof(size_t), &memory.pixel_bytes,
                                       NULL);
    return memory;
}

void track_image(const struct call *call, cl_mem image, cl_mem_flags flags,
                 const cl_image_desc *description) {
    struct object *viewed = description ? memory_find(description->mem_object) : NULL;
    track_memory(call, OBJECTS_KIND_IMAGE, image, viewed ? viewed : call->subject,
                 measure(call, image, flags, true));
}

void track_foreign_memory(const struct call *call, cl_mem handle, cl_mem_flags flags) {
    bool is_image =
        call->function != FUNCTION_clCreateFromGLBuffer && call->function != FUNCTION_clImportMemoryARM;
    struct memory memory = measure(call, handle, flags, is_image);
    track_memory(call, is_image ? OBJECTS_KIND_IMAGE : OBJECTS_KIND_BUFFER, handle, call->subject, memory);
}

void track_usm(const struct call *call, void *address, size_t size) {
    struct memory memory = {.bytes = size, .on_host = call->function == FUNCTION_clHostMemAllocINTEL};
    track_memory(call, OBJECTS_KIND_USM, address, call->subject, memory);
}

void track_unified_svm(const struct call *call, void *address, cl_uint type_index, size_t size) {
    enum { TYPE_CAPABILITIES = 0x0909, HOST_OWNED = 1 << 5, MAX_TYPES = 64, MAX_DEVICES = 256 };
    const union dispatch *cl = &call->route->cl;
    cl_device_id devices[MAX_DEVICES];
    cl_platform_id platform = NULL;
    cl_bitfield types[MAX_TYPES] = {0};
    if (call->subject &&
        !cl->clGetContextInfo(call->subject->handle, CL_CONTEXT_DEVICES, sizeof devices, devices, NULL) &&
        !cl->clGetDeviceInfo(devices[0], CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL))
        cl->clGetPlatformInfo(platform, TYPE_CAPABILITIES, sizeof types, types, NULL);
    struct memory memory = {.bytes = size,
                            .on_host = type_index < MAX_TYPES && types[type_index] & HOST_OWNED};
    track_memory(call, OBJECTS_KIND_SVM, address, call->subject, memory);
}

/* Ranges that overlap are equal. */
static int by_range(const void *left, const void *right) {
    const struct interval *a = left, *b = right;
    if ((uintptr_t)a->start < (uintptr_t)b->start)
        return (uintptr_t)b->start - (uintptr_t)a->start >= a->size ? -1 : 0;
    return (uintptr_t)a->start - (uintptr_t)b->start >= b->size ? 1 : 0;
}

static int by_place(const void *left, const void *right) {
    const struct interval *a = left, *b = right;
    if (a->memory != b->memory)
        return (uintptr_t)a->memory < (uintptr_t)b->memory ? -1 : 1;
    return ((uintptr_t)a->start > (uintptr_t)b->start) - ((uintptr_t)a->start < (uintptr_t)b->start);
}

typedef int (*order)(const void *, const void *);

static struct interval *find(void **tree, order compare, struct interval key) {
    struct interval **found = tfind(&key, tree, compare);
    return found ? *found : NULL;
}

static void insert(void **tree, order compare, struct interval content) {
    struct interval *interval = malloc(sizeof *interval);
    if (!interval)
        return;
    *interval = content;
    struct interval **placed = tsearch(interval, tree, compare);
    if (!placed || *placed != interval)
        free(interval);
}

static void erase(void **tree, order compare, struct interval *interval) {
    tdelete(interval, tree, compare);
    free(interval);
}

/* Takes out a block that overlaps the range; if `only_at_start`, just one that starts there. */
static bool remove_allocation(const void *start, size_t size, bool only_at_start) {
    pthread_rwlock_wrlock(&lock);
    struct interval *found = find(&allocations, by_range, (struct interval){.start = start, .size = size});
    struct object *removed = found && (!only_at_start || found->start == start) ? found->allocation : NULL;
    if (removed)
        erase(&allocations, by_range, found);
    pthread_rwlock_unlock(&lock);
    object_releasing(removed);
    return removed != NULL;
}

void allocation_insert(struct object *allocation) {
    struct interval interval = {
        .start = allocation->handle, .size = allocation->memory.bytes, .allocation = allocation};
    /* Any earlier block at these addresses was freed with its context. */
    while (remove_allocation(interval.start, interval.size, false)) {
    }
    pthread_rwlock_wrlock(&lock);
    insert(&allocations, by_range, interval);
    pthread_rwlock_unlock(&lock);
}

struct object *allocation_hold(const void *address) {
    pthread_rwlock_rdlock(&lock);
    struct interval *found = find(&allocations, by_range, (struct interval){.start = address, .size = 1});
    struct object *allocation = object_hold(found ? found->allocation : NULL);
    pthread_rwlock_unlock(&lock);
    return allocation;
}

void allocation_freeing(const struct object *context, const void *address) {
    if (context)
        remove_allocation(address, 1, true);
}

/* The driver may have freed them already, and given an address out again. */
void allocations_freed(const struct call *call, cl_uint count, void *const *addresses) {
    for (cl_uint index = 0; addresses && index < count; index++) {
        struct object *allocation = allocation_hold(addresses[index]);
        if (allocation && allocation->created_ns < call->start_ns)
            remove_allocation(addresses[index], 1, true);
        object_drop(allocation);
    }
}

void mapping_add(cl_mem memory, const void *address, size_t size) {
    struct interval key = {.start = address, .size = size, .memory = memory, .times_mapped = 1};
    pthread_rwlock_wrlock(&lock);
    struct interval *found = find(&mappings, by_place, key);
    if (found) {
        found->size = size;
        found->times_mapped++;
    } else {
        insert(&mappings, by_place, key);
    }
    pthread_rwlock_unlock(&lock);
}

size_t mapping_bytes(cl_mem memory, const void *address) {
    pthread_rwlock_rdlock(&lock);
    struct interval *found = find(&mappings, by_place, (struct interval){.start = address, .memory = memory});
    size_t size = found ? found->size : NO_BYTES;
    pthread_rwlock_unlock(&lock);
    return size;
}

void mapping_remove(cl_mem memory, const void *address) {
    pthread_rwlock_wrlock(&lock);
    struct interval *found = find(&mappings, by_place, (struct interval){.start = address, .memory = memory});
    if (found && !--found->times_mapped)
        erase(&mappings, by_place, found);
    pthread_rwlock_unlock(&lock);
}

static size_t product(size_t a, size_t b) {
    size_t result = 0;
    return a == NO_BYTES || __builtin_mul_overflow(a, b, &result) ? NO_BYTES : result;
}

size_t region_bytes(const size_t *region) {
    return region ? product(product(region[0], region[1]), region[2]) : NO_BYTES;
}

size_t image_bytes(cl_mem image, const size_t *region) {
    const struct object *object = object_find_kind(image, OBJECTS_KIND_IMAGE);
    return object ? product(region_bytes(region), object->memory.pixel_bytes) : NO_BYTES;
}

size_t memories_bytes(cl_uint count, const cl_mem *memories) {
    size_t total = 0;
    for (cl_uint index = 0; index < count; index++) {
        const struct object *memory = memories ? memory_find(memories[index]) : NULL;
        if (!memory)
            return NO_BYTES;
        total += memory->memory.bytes;
    }
    return total;
}

size_t allocations_bytes(cl_uint count, const void *const *addresses, const size_t *sizes) {
    size_t total = 0;
    for (cl_uint index = 0; index < count; index++) {
        struct object *allocation = addresses ? allocation_hold(addresses[index]) : NULL;
        if (!allocation)
            return NO_BYTES;
        total += sizes && sizes[index] ? sizes[index] : allocation->memory.bytes;
        object_drop(allocation);
    }
    return total;
}

static bool is_on_device(const void *address) {
    struct object *allocation = allocation_hold(address);
    bool on_device = allocation && !allocation->memory.on_host;
    object_drop(allocation);
    return on_device;
}

int8_t copy_kind(const void *to, const void *from) {
    if (is_on_device(from))
        return is_on_device(to) ? COMMANDS_KIND_DEVICE_TO_DEVICE : COMMANDS_KIND_DEVICE_TO_HOST;
    return is_on_device(to) ? COMMANDS_KIND_HOST_TO_DEVICE : COMMANDS_KIND_HOST_TO_HOST;
}

void memory_forked(void) {
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}
