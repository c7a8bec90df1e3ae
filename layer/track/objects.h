/* The application's OpenCL objects, by handle. Lookups take no lock.
 *
 * An object lives while the application has a reference to it or something holds it: a child, or a caller of
 * object_hold. A hold keeps this record alive, not the driver's object. */
#pragma once

#include <stdatomic.h>

#include "api/route.h"
#include "generated/log/tables.h"
#include "log/blobs.h"

struct call;

/* Events are tracked like the kinds that `objects` lists (OBJECTS_KIND_*), but get no row. */
enum { OBJECTS_KIND_EVENT = 100 };

struct memory {
    cl_mem_flags flags;
    size_t bytes;
    /* A sub-buffer's place in its parent. */
    size_t origin;
    /* USM or unified SVM that lives on the host. */
    bool on_host;
    size_t pixel_bytes;
};

struct queue {
    struct object *device;
    /* The properties as the application gave them. */
    cl_command_queue_properties properties;
    /* Whether profiling is on, and whether only the layer wanted it. */
    bool profiled;
    atomic_bool profiling_hidden;
    /* The application's property list, kept where the driver was given another. */
    cl_queue_properties *list;
    size_t list_bytes;
    bool list_replaced;
    struct watch *watch;
    /* How many proxy events of this queue the application holds. */
    atomic_uint proxy_events;
};

static inline bool queue_is_in_order(const struct queue *queue) {
    return !(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

/* What a program was made from. Binaries have one for each device; other forms have one, with no device. */
struct code {
    cl_device_id device;
    struct blob_name blob;
    bool is_stored;
};

struct build {
    /* Its rows in `builds`; 0 before the first. */
    uint32_t id;
    /* A hash of its includes, headers, linked parts or specialisation constants; 0 for none. */
    uint64_t inputs;
    /* A hash of the code, inputs and options, for links that take this as a part. */
    uint64_t part_hash;
    /* Equal only for builds whose rows have equal `identity` and options, as Build.key in Python. */
    uint64_t key;
    /* The first device that it was for; NULL for all. */
    cl_device_id device;
    /* For --replace, as pyanalysis/replacing/keys.py has them: hashes of all its texts, and of those with its
     * options. */
    uint64_t content;
    uint64_t content_and_options;
};

struct program {
    int8_t form; /* BUILDS_FORM_* */
    size_t code_count;
    struct code *codes;
    struct constant *constants;
    struct build build;
    /* For --replace: a hash of its own source or first binary, and the programs that its kernels come from.
     */
    uint64_t code_hash;
    _Atomic(struct substitute *) substitutes;
};

struct kernel {
    char *name;
    uint32_t build;
    /* A hash of its name and its build's key. */
    uint64_t identity;
    /* Shared by the kernels of one identity; NULL unless --time-every was given. */
    struct sampling *sampling;
    /* NULL unless --replace has changed it. */
    struct rule *rule;
};

/* Where the end of a command is to be reported: in a row of `completions`, or else in totals. */
struct report_target {
    uint64_t command;
    struct totals *totals;
};

struct event {
    struct report_target target;
    /* For a proxy event, the launch's own event and its type. */
    cl_event timed;
    cl_command_type type;
    bool profiling_hidden;
    /* Whether its row in `completions` is still to be written. */
    atomic_bool unreported;
    /* The application's callbacks that have not returned yet, and those of them that are running. */
    atomic_uint callbacks;
    atomic_uint running_callbacks;
};

/* Whether a device's driver gives event times on a queue without profiling. */
enum unprofiled_times { UNPROFILED_TIMES_UNKNOWN, UNPROFILED_TIMES_REFUSED, UNPROFILED_TIMES_GIVEN };

struct object {
    /* The address, for SVM and USM. */
    void *handle;
    /* Its row in `objects`; for an event, its command's id. */
    uint64_t id;
    int8_t kind;
    /* The route through which it was made. */
    const struct route *route;
    /* A kernel's program, the memory under a sub-buffer or image, the queue of an event or command
     * buffer, else the context.
     * NULL where that is not known. */
    struct object *parent;
    /* Belongs to the hooks; starts as NULL. */
    void *hook_data;
    union {
        struct memory memory;                           /* buffers, images, pipes, SVM and USM */
        _Atomic enum unprofiled_times unprofiled_times; /* devices */
        struct queue queue;
        struct program program;
        struct kernel kernel;
        struct event event;
    };
    atomic_uint references;
    atomic_uint holds;
    bool is_listed;
    int16_t made_by; /* FUNCTION_* */
    uint32_t thread;
    int64_t created_ns;
    struct object *next_free;
};

/* NULL for anything that is not a live handle, so any bits may be tried. SVM and USM are not found here. */
struct object *object_find(const void *handle);

static inline struct object *object_find_kind(const void *handle, int kind) {
    struct object *object = object_find(handle);
    return object && object->kind == kind ? object : NULL;
}

/* The SVM or USM block in which `address` lies, held for the caller; else NULL. */
struct object *allocation_hold(const void *address);

/* Bytes of the application's buffers, images and allocations that are alive. */
uint64_t objects_memory_bytes(void);

/* Both accept NULL. */
struct object *object_hold(struct object *object);
void object_drop(struct object *object);

/* Making an object takes two steps, so that no other thread sees it half filled. NULL if memory ran out. */
struct object *object_new(const struct call *call, int kind, void *handle, struct object *parent);
void object_publish(struct object *object);
/* Writes its row unless it has one. Past --max-size, objects are listed only if totals refer to them. */
void object_list(struct object *object);
/* Both steps, for an object with nothing to fill in. Its parent is the call's subject. */
void track_plain(const struct call *call, int kind, void *handle);

void object_retained(struct object *object);
/* Comes before the driver's release, after which another thread may be given the same handle. */
void object_releasing(struct object *object);

/* In a forked child that has begun a log of its own: lists again what it inherited. */
void objects_list_inherited(void);
