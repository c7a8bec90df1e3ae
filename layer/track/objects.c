#include "track/objects.h"

#include <stdlib.h>

#include "track/calls.h"
#include "track/constants.h"
#include "track/devices.h"
#include "track/handles.h"
#include "track/hooks.h"
#include "track/memory.h"
#include "track/watch.h"

static atomic_uint last_id;
static _Atomic uint64_t memory_bytes;

static bool is_allocation(const struct object *object) {
    return object->kind == OBJECTS_KIND_SVM || object->kind == OBJECTS_KIND_USM;
}

static bool is_memory(const struct object *object) {
    return is_allocation(object) || is_memory_object(object);
}

/* Sub-buffers and views have no memory of their own. */
static uint64_t own_bytes(const struct object *object) {
    return is_memory(object) && !(object->parent && is_memory(object->parent)) ? object->memory.bytes : 0;
}

uint64_t objects_memory_bytes(void) {
    return memory_bytes;
}

struct object *object_new(const struct call *call, int kind, void *handle, struct object *parent) {
    struct object *object = handle ? handles_allocate(handle) : NULL;
    if (!object)
        return NULL;
    memset(object, 0, sizeof *object);
    object->handle = handle;
    object->id = kind == OBJECTS_KIND_EVENT ? 0 : atomic_fetch_add(&last_id, 1) + 1;
    object->kind = (int8_t)kind;
    object->route = call->route->parent ? call->route->parent : call->route;
    object->parent = object_hold(parent);
    object->made_by = (int16_t)call->function;
    object->thread = call->thread->id;
    object->created_ns = call->start_ns;
    atomic_init(&object->references, 1);
    atomic_init(&object->holds, 1);
    return object;
}

void object_list(struct object *object) {
    if (!object || object->is_listed || object->kind == OBJECTS_KIND_EVENT)
        return;
    object->is_listed = true;
    struct objects_row row = {
        .id = (uint32_t)object->id,
        .kind = object->kind,
        .handle = (uintptr_t)object->handle,
        .function = object->made_by,
        .thread = object->thread,
        .created_ns = object->created_ns,
        .parent = SOME_IF(object->parent != NULL, (uint32_t)object->parent->id),
    };
    if (is_memory(object)) {
        row.bytes = (struct maybe_i64)SOME((int64_t)object->memory.bytes);
        row.flags = (struct maybe_u64)SOME(object->memory.flags);
    } else if (object->kind == OBJECTS_KIND_QUEUE) {
        const struct object *device = object->queue.device;
        row.device = (struct maybe_u32)SOME_IF(device != NULL, (uint32_t)device->id);
        row.flags = (struct maybe_u64)SOME(object->queue.properties);
    } else if (object->kind == OBJECTS_KIND_KERNEL) {
        row.build = (struct maybe_u32)SOME_IF(object->kernel.build != 0, object->kernel.build);
        row.name = object->kernel.name;
    }
    objects_write(&row);
    if (object->kind == OBJECTS_KIND_DEVICE)
        device_describe(object);
}

void object_publish(struct object *object) {
    if (!object)
        return;
    if (!(process_muted & MUTED_BY_SIZE) || object->kind == OBJECTS_KIND_DEVICE)
        object_list(object);
    if (own_bytes(object))
        memory_bytes += own_bytes(object);
    if (is_allocation(object))
        allocation_insert(object);
    else
        handles_insert(object);
}

void track_plain(const struct call *call, int kind, void *handle) {
    object_publish(object_new(call, kind, handle, call->subject));
}

struct object *object_hold(struct object *object) {
    if (object)
        atomic_fetch_add_explicit(&object->holds, 1, memory_order_relaxed);
    return object;
}

static void release_timed_event(const struct object *object) {
    enum injection previous = internal_calls_begin(object->route);
    object->route->cl.clReleaseEvent(object->event.timed);
    internal_calls_end(previous);
    object->parent->queue.proxy_events--;
}

static void clear(struct object *object) {
    if (object->hook_data)
        hooks->object_freed(object);
    if (own_bytes(object))
        memory_bytes -= own_bytes(object);
    if (object->kind == OBJECTS_KIND_QUEUE) {
        free(object->queue.list);
        watch_close(object->queue.watch);
    } else if (object->kind == OBJECTS_KIND_PROGRAM) {
        free(object->program.codes);
        constants_free(&object->program);
        if (replace_hooks)
            replace_hooks->program_freed(object);
    } else if (object->kind == OBJECTS_KIND_KERNEL) {
        free(object->kernel.name);
    } else if (object->kind == OBJECTS_KIND_EVENT && object->event.timed) {
        release_timed_event(object);
    }
}

void object_drop(struct object *object) {
    while (object && atomic_fetch_sub_explicit(&object->holds, 1, memory_order_acq_rel) == 1) {
        struct object *parent = object->parent;
        clear(object);
        handles_free(object);
        object = parent;
    }
}

/* The application may get a reference back: from a kernel to its released program, for one. */
void object_retained(struct object *object) {
    if (object && atomic_fetch_add(&object->references, 1) == 0)
        object_hold(object);
}

void object_releasing(struct object *object) {
    unsigned references = object ? object->references : 0;
    while (references && !atomic_compare_exchange_weak(&object->references, &references, references - 1)) {
    }
    if (references == 1)
        object_drop(object);
}

static void list_again(struct object *object) {
    object->is_listed = false;
    object_list(object);
}

void objects_list_inherited(void) {
    handles_each(list_again);
}
