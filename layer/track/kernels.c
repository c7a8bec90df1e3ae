#include "track/kernels.h"

#include <stdlib.h>

#include "track/hooks.h"

struct sampling {
    uint64_t identity;
    _Atomic uint64_t launches;
    struct sampling *next;
};

/* Programs that make a kernel anew for every launch must be sampled like any other. */
static struct sampling *sampling_of(uint64_t identity) {
    static _Atomic(struct sampling *) buckets[1024];
    _Atomic(struct sampling *) *bucket = &buckets[identity % COUNT_OF(buckets)];
    for (struct sampling *sampling = *bucket; sampling; sampling = sampling->next)
        if (sampling->identity == identity)
            return sampling;
    struct sampling *sampling = calloc(1, sizeof *sampling);
    if (!sampling)
        return NULL;
    sampling->identity = identity;
    sampling->next = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &sampling->next, sampling)) {
    }
    return sampling;
}

bool kernel_is_sampled(const struct object *kernel) {
    uint64_t launch = atomic_fetch_add_explicit(&kernel->kernel.sampling->launches, 1, memory_order_relaxed);
    if (!launch--)
        return true;
    uint64_t run[] = {process_seed, kernel->kernel.identity, launch / options.time_every};
    return hash_of(run, sizeof run) % options.time_every == launch % options.time_every;
}

static char *query_name(const struct route *route, cl_kernel kernel) {
    size_t size = 0;
    if (route->cl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) != CL_SUCCESS)
        size = 0;
    char *name = calloc(size + 1, 1);
    if (name && size)
        route->cl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name, NULL);
    return name;
}

/* Takes over `name`. */
static struct object *kernel_new(const struct call *call, cl_kernel handle, struct object *program,
                                 char *name, const struct build *build) {
    struct object *object = name ? object_new(call, OBJECTS_KIND_KERNEL, handle, program) : NULL;
    if (!object) {
        free(name);
        return NULL;
    }
    object->kernel =
        (struct kernel){.name = name, .build = build->id, .identity = hash_chain(build->key, name)};
    if (options.time_every > 1)
        object->kernel.sampling = sampling_of(object->kernel.identity);
    return object;
}

void track_kernels(struct call *call, cl_kernel *kernels, size_t count) {
    struct object *program = call->subject;
    for (size_t index = 0; index < count; index++) {
        struct build build = program ? program->program.build : (struct build){0};
        char *name = query_name(call->route, kernels[index]);
        struct rule *rule = replace_hooks && program && name
                                ? replace_hooks->kernel_made(call, &kernels[index], name, &build)
                                : NULL;
        struct object *object = kernel_new(call, kernels[index], program, name, &build);
        if (object)
            object->kernel.rule = rule;
        object_publish(object);
    }
}

void track_clone(const struct call *call, cl_kernel clone) {
    struct object *original = call->subject;
    struct object *object = kernel_new(call, clone, original ? original->parent : NULL,
                                       query_name(call->route, clone), &(struct build){0});
    if (object && original) {
        char *name = object->kernel.name;
        object->kernel = original->kernel;
        object->kernel.name = name;
        if (hooks)
            hooks->kernel_cloned(object, original);
    }
    object_publish(object);
}
