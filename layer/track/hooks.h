/* The points at which higher folders take part in the recording. No object passed to a hook is NULL. */
#pragma once

#include "track/launch.h"

struct hooks {
    /* Once in each process, after its folder exists and before any other hook. */
    void (*start)(void);
    /* In a forked child, which has none of the parent's threads. */
    void (*forked)(void);
    /* From an exit handler, while the driver still works. The application may call OpenCL afterwards. */
    void (*exit)(void);
    /* After the layer itself has set an argument. */
    void (*argument_set)(struct object *kernel, cl_uint index, size_t size, const void *value);
    /* After clCloneKernel, before other threads can find the clone. */
    void (*kernel_cloned)(struct object *clone, struct object *original);
    /* On any thread, before the record of an object whose `hook_data` is set is reused. */
    void (*object_freed)(struct object *object);
    /* Before every logged launch. To take part, it sets launch->hook_data, and may replace the wait list. */
    void (*before_launch)(struct launch *launch);
    /* After the enqueue, if launch->hook_data was set or the driver rejected it. `kernel_event` is borrowed,
     * and NULL unless `result` is CL_SUCCESS. Returns NULL or, if the application wants an event, a proxy
     * event with one reference. */
    cl_event (*after_launch)(struct launch *launch, cl_int result, cl_event kernel_event);
    /* After a call in which the application has waited anyway, or before it reads a reference count. */
    void (*after_wait)(void);
    /* Before the application releases or frees memory. */
    void (*before_freeing)(void);
};

/* Set before the recording starts; NULL without --checkpoint. */
extern const struct hooks *hooks;

struct replace_hooks {
    /* The hash by which a rule names this source or IL. */
    uint64_t (*hash_code)(int8_t form, const char *code, size_t size);
    /* Exchanges a new kernel of the call's program for the substitute's, and sets its `build` to what it came
     * from. Returns the rule for its launches, or NULL if it stays as it is. */
    struct rule *(*kernel_made)(struct call *call, cl_kernel *kernel, const char *name, struct build *build);
    /* Before the program's record is reused. */
    void (*program_freed)(struct object *program);
};

/* Set before the recording starts; NULL without --replace. */
extern const struct replace_hooks *replace_hooks;
