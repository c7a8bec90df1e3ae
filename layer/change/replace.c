#include "change/replace.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/hash.h"
#include "log/notes.h"
#include "track/hooks.h"
#include "track/programs.h"

enum { AXES = 3, MAX_DEVICES = 256 };

/* Holds a reference to the original too, which the application may reach again through a kernel. */
struct substitute {
    struct substitute *next;
    const struct recipe *recipe;
    uint32_t original_build;
    /* NULL if it did not build. */
    struct object *program;
};

enum outcome { REPLACED, NOT_BUILT, OTHER_KERNEL, VARIABLES, RESIZED, OTHER_SHAPE, REFUSED };

/* Notes each outcome once for a rule, and returns whether this was the first time. */
static bool tell(struct rule *rule, enum outcome outcome, uint64_t object) {
    static const char *const codes[] = {"replaced",          "replace-not-built", "replace-other-kernel",
                                        "replace-variables", "replace-resized",   "replace-other-shape",
                                        "replace-refused"};
    if (rule->noted >> outcome & 1 || atomic_fetch_or(&rule->noted, 1U << outcome) >> outcome & 1)
        return false;
    note(codes[outcome], object, (int64_t)rule->number, "%s", "");
    return true;
}

static uint64_t hash_code(int8_t form, const char *code, size_t size) {
    const char *suffix = plan_at(plan->suffix);
    const char *end = form == BUILDS_FORM_SOURCE ? memmem(code, size, suffix, strlen(suffix)) : NULL;
    return hash_of(code, end ? (size_t)(end - code) : size);
}

static struct rule *rule_for(const struct program *program, const char *name) {
    for (struct rule *rule = plan->rules; rule < plan->rules + plan->rule_count; rule++)
        if ((rule->key == program->code_hash || rule->key == program->build.content ||
             rule->key == program->build.content_and_options) &&
            (!rule->kernel || strcmp(plan_at(rule->kernel), name) == 0))
            return rule;
    return NULL;
}

/* The original's context, and the devices that it is built for. */
struct target {
    cl_context context;
    cl_uint device_count;
    cl_device_id devices[MAX_DEVICES];
};

static void read_target(const union dispatch *cl, cl_program original, struct target *target) {
    size_t size = 0;
    cl->clGetProgramInfo(original, CL_PROGRAM_CONTEXT, sizeof target->context, &target->context, NULL);
    if (cl->clGetProgramInfo(original, CL_PROGRAM_DEVICES, sizeof target->devices, target->devices, &size))
        size = 0;
    for (size_t index = 0; index < size / sizeof(cl_device_id); index++) {
        cl_int status = CL_BUILD_NONE;
        cl->clGetProgramBuildInfo(original, target->devices[index], CL_PROGRAM_BUILD_STATUS, sizeof status,
                                  &status, NULL);
        if (status == CL_BUILD_SUCCESS)
            target->devices[target->device_count++] = target->devices[index];
    }
}

static char *query_flags(const union dispatch *cl, cl_program program, cl_device_id device) {
    size_t size = 0;
    cl->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &size);
    char *flags = calloc(size + 1, 1);
    if (flags && size)
        cl->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, size, flags, NULL);
    return flags;
}

static void release(const struct route *route, cl_program program) {
    object_releasing(object_find_kind(program, OBJECTS_KIND_PROGRAM));
    if (program)
        route->cl.clReleaseProgram(program);
}

/* Each step is tracked as if the application had made it, so that the trace holds the code that runs. */
static struct object *build(const struct call *call, struct rule *rule, const struct target *target,
                            const char *own_flags) {
    const struct recipe *recipe = plan_at(rule->recipe);
    struct call on_context = *call, on_unit = *call;
    on_context.subject = call->subject->parent;
    cl_program *units = calloc(recipe->unit_count, sizeof *units), made = NULL;
    cl_int error = units ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    size_t count = 0;
    for (; !error && count < recipe->unit_count; count++) {
        const char *source = plan_at(recipe->units[count].source);
        const char *flags = recipe->units[count].options ? plan_at(recipe->units[count].options) : own_flags;
        made = units[count] =
            call->route->cl.clCreateProgramWithSource(target->context, 1, &source, NULL, &error);
        track_source(&on_context, made, 1, &source, NULL);
        on_unit.subject = object_find_kind(made, OBJECTS_KIND_PROGRAM);
        if (!error && recipe->link_options)
            error = program_compile(&on_unit, made, target->device_count, target->devices, flags, 0, NULL,
                                    NULL, NULL, NULL);
        else if (!error)
            error = program_build(&on_unit, made, target->device_count, target->devices, flags, NULL, NULL);
    }
    if (!error && recipe->link_options)
        made = program_link(&on_context, target->context, target->device_count, target->devices,
                            plan_at(recipe->link_options), (cl_uint)count, units, NULL, NULL, &error);
    struct object *program = object_find_kind(made, OBJECTS_KIND_PROGRAM);
    if (error && tell(rule, NOT_BUILT, program ? program->id : 0))
        print_warning("a replacement did not build, so the original runs. The report has the error.");
    for (size_t index = 0; index < count; index++)
        if (units[index] != made)
            release(call->route, units[index]);
    if (error)
        release(call->route, made);
    free(units);
    return error ? NULL : program;
}

/* Threads that race may each build one, which is better than a lock that a driver's callback could meet. */
static const struct object *substitute_for(const struct call *call, struct rule *rule) {
    struct program *original = &call->subject->program;
    struct substitute *one = original->substitutes;
    while (one && (one->recipe != plan_at(rule->recipe) || one->original_build != original->build.id))
        one = one->next;
    if (!one && (one = malloc(sizeof *one))) {
        struct target target = {0};
        read_target(&call->route->cl, call->subject->handle, &target);
        char *flags = query_flags(&call->route->cl, call->subject->handle, target.devices[0]);
        *one = (struct substitute){NULL, plan_at(rule->recipe), original->build.id,
                                   build(call, rule, &target, flags)};
        free(flags);
        call->route->cl.clRetainProgram(call->subject->handle);
        while (!atomic_compare_exchange_weak(&original->substitutes, &one->next, one)) {
        }
    }
    return one ? one->program : NULL;
}

static cl_uint argument_count(const union dispatch *cl, cl_kernel kernel) {
    cl_uint count = 0;
    cl->clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    return count;
}

/* A kernel that is taken alone would no longer share them with the others. NVIDIA's driver supports none, and
 * its answers about their size mean nothing. */
static bool shares_variables(const union dispatch *cl, const struct object *substitute) {
    cl_device_id device = substitute->program.build.device;
    size_t limit = 0, bytes = 0, kernels = 0;
    cl->clGetDeviceInfo(device, CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE, sizeof limit, &limit, NULL);
    cl->clGetProgramBuildInfo(substitute->handle, device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE,
                              sizeof bytes, &bytes, NULL);
    cl->clGetProgramInfo(substitute->handle, CL_PROGRAM_NUM_KERNELS, sizeof kernels, &kernels, NULL);
    return limit && bytes && kernels > 1;
}

static bool exchange(struct call *call, struct rule *rule, cl_kernel *kernel, const char *name,
                     struct build *build) {
    const union dispatch *cl = &call->route->cl;
    const struct object *substitute = substitute_for(call, rule);
    /* The build is part of this call, and not the application's own time. */
    call_returned(call, call->result);
    if (!substitute) {
        tell(rule, NOT_BUILT, 0);
        return false;
    }
    if (rule->kernel && shares_variables(cl, substitute)) {
        tell(rule, VARIABLES, 0);
        return false;
    }
    cl_int error = CL_SUCCESS;
    cl_kernel other = cl->clCreateKernel(substitute->handle, name, &error);
    bool fits = other && argument_count(cl, other) == argument_count(cl, *kernel);
    if (other)
        cl->clReleaseKernel(fits ? *kernel : other);
    if (fits) {
        *kernel = other;
        *build = substitute->program.build;
        tell(rule, REPLACED, substitute->id);
    } else if (tell(rule, OTHER_KERNEL, 0)) {
        print_warning("a replacement has no kernel %s with the original's arguments, so the original runs.",
                      name);
    }
    return fits;
}

static struct rule *replace_kernel(struct call *call, cl_kernel *kernel, const char *name,
                                   struct build *build) {
    struct rule *rule = rule_for(&call->subject->program, name);
    if (!rule)
        return NULL;
    struct errno_guard errno_guard = errno_guard_begin();
    bool is_replaced = !rule->recipe || exchange(call, rule, kernel, name, build);
    if (!rule->recipe)
        tell(rule, REPLACED, 0);
    errno_guard_end(errno_guard);
    return is_replaced ? rule : NULL;
}

static bool same_size(const size_t planned[AXES], cl_uint dimensions, const size_t *given) {
    for (cl_uint axis = 0; axis < AXES; axis++)
        if (planned[axis] != (given && axis < dimensions ? given[axis] : 0))
            return false;
    return true;
}

static cl_int refuse(const struct object *kernel, const char *what) {
    if (tell(kernel->kernel.rule, REFUSED, 0))
        print_warning("a launch of %s is refused: its replacement was not tuned for %s, and could give wrong "
                      "results. Tune it on a run like this one.",
                      kernel->kernel.name, what);
    return CL_INVALID_GLOBAL_WORK_SIZE;
}

static cl_int set_local_arguments(struct object *kernel, const struct resize *resize) {
    const struct local_argument *arguments = plan_at(resize->arguments);
    enum injection previous = internal_calls_begin(kernel->route);
    cl_int error = CL_SUCCESS;
    for (size_t at = 0; !error && at < resize->argument_count; at++) {
        cl_uint index = (cl_uint)arguments[at].index;
        error = kernel->route->cl.clSetKernelArg(kernel->handle, index, arguments[at].bytes, NULL);
        if (hooks && !error)
            hooks->argument_set(kernel, index, arguments[at].bytes, NULL);
    }
    internal_calls_end(previous);
    return error;
}

cl_int replace_launch(cl_kernel handle, cl_uint dimensions, const size_t *origin, const size_t **global,
                      const size_t **local) {
    static const size_t zeros[AXES];
    struct object *kernel = object_find_kind(handle, OBJECTS_KIND_KERNEL);
    struct rule *rule = kernel ? kernel->kernel.rule : NULL;
    if (!rule || !rule->resize_count || !*global || dimensions < 1 || dimensions > AXES)
        return CL_SUCCESS;
    const struct resize *resize = plan_at(rule->resizes), *end = resize + rule->resize_count;
    while (resize < end &&
           !(same_size(resize->global, dimensions, *global) && same_size(resize->local, dimensions, *local)))
        resize++;
    bool has_offset = rule->needs_zero_offset && !same_size(zeros, dimensions, origin);
    if (resize == end || has_offset) {
        if (rule->needs_known_shape)
            return refuse(kernel, has_offset ? "a global offset" : "its global and local size");
        tell(rule, OTHER_SHAPE, 0);
        return CL_SUCCESS;
    }
    if (resize->new_global[0]) {
        tell(rule, RESIZED, 0);
        *global = resize->new_global;
        *local = resize->new_local[0] ? resize->new_local : NULL;
    }
    return set_local_arguments(kernel, resize);
}

cl_int replace_task(cl_kernel kernel) {
    const size_t one = 1, *global = &one, *local = &one;
    cl_int error = replace_launch(kernel, 1, NULL, &global, &local);
    return error || *global == 1 ? error : refuse(object_find(kernel), "clEnqueueTask");
}

void replace_kernel_program(const struct object *kernel, cl_program *answer) {
    if (kernel && kernel->kernel.rule && answer)
        *answer = kernel->parent->handle;
}

static void release_substitutes(struct object *program) {
    enum injection previous = internal_calls_begin(program->route);
    for (struct substitute *one = program->program.substitutes, *next; one; one = next) {
        next = one->next;
        release(program->route, one->program ? one->program->handle : NULL);
        program->route->cl.clReleaseProgram(program->handle);
        free(one);
    }
    internal_calls_end(previous);
}

void replace_load(void) {
    static const struct replace_hooks own = {hash_code, replace_kernel, release_substitutes};
    plan_load();
    if (plan)
        replace_hooks = &own;
}
