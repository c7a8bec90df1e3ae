#include "track/programs.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "track/constants.h"
#include "track/devices.h"
#include "track/hooks.h"
#include "track/includes.h"
#include "track/lifetime.h"

/* One build, compile or link, as the application asked for it. */
struct step {
    int8_t kind;
    cl_uint device_count;
    const cl_device_id *devices;
    const char *flags;
    /* Headers with their names, or linked parts. */
    cl_uint input_count;
    const cl_program *inputs;
    const char **names;
    struct includes *includes;
};

static struct object *program_new(const struct call *call, cl_program handle, int8_t form,
                                  size_t code_count) {
    struct object *object = object_new(call, OBJECTS_KIND_PROGRAM, handle, call->subject);
    if (!object)
        return NULL;
    object->program.form = form;
    object->program.codes = code_count ? calloc(code_count, sizeof(struct code)) : NULL;
    object->program.code_count = object->program.codes ? code_count : 0;
    return object;
}

static void store(const void *data, size_t size, struct code *code) {
    struct errno_guard errno_guard = errno_guard_begin();
    code->is_stored = process_can_write() && blob_store(data, size, &code->blob);
    if (!code->is_stored && errno != BLOB_OVER_MAX_SIZE)
        process_fail(errno);
    errno_guard_end(errno_guard);
}

void track_code(const struct call *call, cl_program program, int8_t form, const void *code, size_t size) {
    struct object *object = program_new(call, program, form, code != NULL);
    if (object && object->program.code_count)
        store(code, size, &object->program.codes[0]);
    if (object && code && replace_hooks)
        object->program.code_hash = replace_hooks->hash_code(form, code, size);
    object_publish(object);
}

/* Some applications count the final NUL in a length, and compilers stop or stumble there. */
static size_t piece_bytes(const char *const *strings, const size_t *lengths, cl_uint index) {
    if (!strings[index])
        return 0;
    size_t size = lengths && lengths[index] ? lengths[index] : strlen(strings[index]);
    while (size && !strings[index][size - 1])
        size--;
    return size;
}

void track_source(const struct call *call, cl_program program, cl_uint count, const char *const *strings,
                  const size_t *lengths) {
    size_t size = 0;
    for (cl_uint index = 0; index < count; index++)
        size += piece_bytes(strings, lengths, index);
    char *source = malloc(size + 1);
    char *end = source;
    for (cl_uint index = 0; source && index < count; index++)
        if (strings[index])
            end = mempcpy(end, strings[index], piece_bytes(strings, lengths, index));
    track_code(call, program, BUILDS_FORM_SOURCE, source, size);
    free(source);
}

void track_binaries(const struct call *call, cl_program program, cl_uint count, const cl_device_id *devices,
                    const size_t *lengths, const unsigned char *const *binaries) {
    struct object *object = program_new(call, program, BUILDS_FORM_BINARY, count);
    for (size_t index = 0; object && index < object->program.code_count; index++) {
        object->program.codes[index].device = devices[index];
        store(binaries[index], lengths[index], &object->program.codes[index]);
    }
    if (object && count && replace_hooks)
        object->program.code_hash = hash_of(binaries[0], lengths[0]);
    object_publish(object);
}

static const struct code *code_for(const struct program *program, cl_device_id device) {
    const struct code *code = program->codes;
    for (size_t index = 0; index < program->code_count; index++)
        if (program->codes[index].device == device)
            code = &program->codes[index];
    return code;
}

static const char *stored_name(const struct code *code) {
    return code && code->is_stored ? code->blob.text : NULL;
}

/* The one definition of `builds.identity`, on which every comparison of kernels or builds rests. */
static uint64_t identity_of(uint64_t inputs, const struct code *code) {
    return hash_chain(inputs, code ? code->blob.text : NULL);
}

static const struct program *input_of(const struct step *step, cl_uint index) {
    const struct object *input =
        step->inputs ? object_find_kind(step->inputs[index], OBJECTS_KIND_PROGRAM) : NULL;
    return input ? &input->program : NULL;
}

static uint64_t hash_stripped(const char *text) {
    static const char spaces[] = " \t\n\v\f\r";
    text = text ? text + strspn(text, spaces) : "";
    size_t length = strlen(text);
    while (length && strchr(spaces, text[length - 1]))
        length--;
    return hash_of(text, length);
}

/* Comes before the driver has checked the step, so it stops at the first input that is no program. */
static uint64_t hash_inputs(struct step *step, const struct program *program) {
    uint64_t sum = 0;
    const struct program *input = NULL;
    if (program->form == BUILDS_FORM_SOURCE && stored_name(program->codes)) {
        step->includes = includes_new(step->flags);
        includes_add(step->includes, NULL, &program->codes->blob);
    }
    for (cl_uint index = 0; index < step->input_count && (input = input_of(step, index)); index++) {
        const char *name = step->names ? step->names[index] : NULL;
        bool is_built_part = step->kind == BUILDS_STEP_LINK && input->build.id;
        uint64_t part = is_built_part ? sum + input->build.part_hash : identity_of(sum, input->codes);
        sum = hash_chain(part, name);
        if (name && stored_name(input->codes))
            includes_add(step->includes, name, &input->codes->blob);
    }
    return sum + includes_resolve(step->includes) + constants_hash(program);
}

static void hash_content(const struct step *step, const struct program *program, struct build *build) {
    const struct program *part = NULL;
    build->content = program->code_hash + includes_content(step->includes);
    for (cl_uint index = 0;
         step->kind == BUILDS_STEP_LINK && index < step->input_count && (part = input_of(step, index));
         index++)
        build->content +=
            part->form == BUILDS_FORM_LINKED ? part->build.content : part->build.content_and_options;
    uint64_t both[] = {build->content, hash_stripped(step->flags)};
    build->content_and_options = hash_of(both, sizeof both);
}

static struct build plan_build(struct step *step, const struct program *program) {
    static atomic_uint last_id;
    struct errno_guard errno_guard = errno_guard_begin();
    struct build build = {.id = atomic_fetch_add(&last_id, 1) + 1, .inputs = hash_inputs(step, program)};
    if (replace_hooks)
        hash_content(step, program, &build);
    errno_guard_end(errno_guard);
    uint64_t identity = identity_of(build.inputs, program->codes);
    build.part_hash = hash_chain(identity, step->flags && *step->flags ? step->flags : NULL);
    build.device = step->device_count && step->devices ? step->devices[0] : NULL;
    /* A kernel object serves all its program's devices, so their binaries and earlier builds count too. */
    for (size_t index = 1; index < program->code_count; index++)
        identity = identity_of(identity, &program->codes[index]);
    bool is_for_another_device =
        build.device && program->build.device && build.device != program->build.device;
    uint64_t parts[] = {identity, hash_stripped(step->flags), is_for_another_device ? program->build.key : 0};
    build.key = hash_of(parts, sizeof parts);
    return build;
}

static bool is_compiler_failure(cl_int result) {
    return result == CL_BUILD_PROGRAM_FAILURE || result == CL_COMPILE_PROGRAM_FAILURE ||
           result == CL_LINK_PROGRAM_FAILURE;
}

static struct code store_log(const struct route *route, cl_program program, cl_device_id device) {
    struct code stored = {0};
    size_t size = 0;
    route->cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log && size &&
        !route->cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL))
        store(log, strlen(log), &stored);
    free(log);
    return stored;
}

static void write_build(const struct call *call, const struct object *object, const struct step *step,
                        cl_device_id device, cl_int result) {
    const struct program *program = &object->program;
    const struct object *device_object = track_device(call, device);
    struct code log = result ? store_log(call->route, object->handle, device) : (struct code){0};
    char identity[17];
    char directory[PATH_MAX];
    snprintf(identity, sizeof identity, "%016" PRIx64,
             identity_of(program->build.inputs, code_for(program, device)));
    builds_write(&(struct builds_row){
        .id = program->build.id,
        .program = (uint32_t)object->id,
        .device = device_object ? (uint32_t)device_object->id : 0,
        .step = step->kind,
        .form = program->form,
        .code = stored_name(code_for(program, device)),
        .identity = identity,
        .options = bytes_of_text(step->flags),
        .directory = bytes_of_text(getcwd(directory, sizeof directory)),
        .start_ns = call->start_ns,
        .result = result,
        .log = stored_name(&log),
    });
}

static void write_inputs(uint32_t build, const struct step *step) {
    bool is_link = step->kind == BUILDS_STEP_LINK;
    const struct program *input = NULL;
    for (cl_uint index = 0; index < step->input_count && (input = input_of(step, index)); index++)
        build_inputs_write(&(struct build_inputs_row){
            .build = build,
            .name = bytes_of_text(step->names ? step->names[index] : NULL),
            .code = is_link && input->build.id ? NULL : stored_name(input->codes),
            .part = SOME_IF(is_link && input->build.id, input->build.id),
        });
}

static void record(const struct call *call, struct object *program, const struct step *step, cl_int result) {
    struct errno_guard errno_guard = errno_guard_begin();
    size_t size = step->device_count * sizeof(cl_device_id);
    cl_device_id *all = NULL;
    if (!size && !call->route->cl.clGetProgramInfo(program->handle, CL_PROGRAM_DEVICES, 0, NULL, &size))
        all = calloc(size + 1, 1);
    if (all)
        call->route->cl.clGetProgramInfo(program->handle, CL_PROGRAM_DEVICES, size, all, NULL);
    const cl_device_id *devices = all ? all : step->devices;
    for (size_t index = 0; devices && index < size / sizeof(cl_device_id); index++)
        write_build(call, program, step, devices[index], result);
    free(all);
    write_inputs(program->program.build.id, step);
    constants_record(&program->program);
    if (result == CL_SUCCESS)
        includes_record(step->includes, program->program.build.id);
    lifetime_renew_exit_handler(true);
    errno_guard_end(errno_guard);
}

/* The build is the program's from the start, since the callback may make kernels before the call returns. */
static struct build step_begin(const struct call *call, struct step *step) {
    if (!call->subject)
        return (struct build){0};
    struct program *program = &object_hold(call->subject)->program;
    struct build previous = program->build;
    program->build = plan_build(step, program);
    return previous;
}

static cl_int step_end(const struct call *call, const struct step *step, struct build previous,
                       cl_int result) {
    struct object *program = call->subject;
    if (program && result != CL_SUCCESS && !is_compiler_failure(result))
        program->program.build = previous;
    else if (program && (program->references || program->holds > 1))
        record(call, program, step, result);
    includes_free(step->includes);
    object_drop(program);
    return result;
}

cl_int program_build(const struct call *call, cl_program program, cl_uint device_count,
                     const cl_device_id *devices, const char *flags, program_callback notify, void *data) {
    struct step step = {
        .kind = BUILDS_STEP_BUILD, .device_count = device_count, .devices = devices, .flags = flags};
    struct build previous = step_begin(call, &step);
    cl_int result = call->route->cl.clBuildProgram(program, device_count, devices, flags, notify, data);
    return step_end(call, &step, previous, result);
}

cl_int program_compile(const struct call *call, cl_program program, cl_uint device_count,
                       const cl_device_id *devices, const char *flags, cl_uint header_count,
                       const cl_program *headers, const char **header_names, program_callback notify,
                       void *data) {
    struct step step = {BUILDS_STEP_COMPILE, device_count, devices,      flags,
                        header_count,        headers,      header_names, NULL};
    struct build previous = step_begin(call, &step);
    cl_int result = call->route->cl.clCompileProgram(program, device_count, devices, flags, header_count,
                                                     headers, header_names, notify, data);
    return step_end(call, &step, previous, result);
}

/* A linked program first appears either in the callback or as the call's result, on any thread. */
struct link {
    struct call call;
    struct build build;
    program_callback notify;
    void *data;
    atomic_flag is_claimed;
    atomic_bool is_listed;
    atomic_uint users;
};

static void list_linked(struct link *link, cl_program program) {
    if (atomic_flag_test_and_set(&link->is_claimed)) {
        while (!link->is_listed)
            sched_yield();
        return;
    }
    struct object *object = program_new(&link->call, program, BUILDS_FORM_LINKED, 0);
    if (object)
        object->program.build = link->build;
    object_publish(object);
    link->is_listed = true;
}

static void link_drop(struct link *link) {
    if (--link->users == 0)
        free(link);
}

static void linked(cl_program program, void *data) {
    struct link *link = data;
    list_linked(link, program);
    link->notify(program, link->data);
    link_drop(link);
}

cl_program program_link(const struct call *call, cl_context context, cl_uint device_count,
                        const cl_device_id *devices, const char *flags, cl_uint part_count,
                        const cl_program *parts, program_callback notify, void *data, cl_int *error) {
    struct step step = {BUILDS_STEP_LINK, device_count, devices, flags, part_count, parts, NULL, NULL};
    struct link *link = call->subject ? malloc(sizeof *link) : NULL;
    if (link)
        *link = (struct link){*call,
                              plan_build(&step, &(struct program){.form = BUILDS_FORM_LINKED}),
                              notify,
                              data,
                              ATOMIC_FLAG_INIT,
                              false,
                              notify ? 2 : 1};
    bool wraps = link && notify;
    cl_program program =
        call->route->cl.clLinkProgram(context, device_count, devices, flags, part_count, parts,
                                      wraps ? linked : notify, wraps ? link : data, error);
    if (!link)
        return program;
    list_linked(link, program);
    link_drop(link);
    struct object *object = object_find_kind(program, OBJECTS_KIND_PROGRAM);
    if (object)
        record(call, object, &step, *error);
    return program;
}

/* Records which build each fetched binary came from, so that a run which loads it from a cache has its
 * source. */
void track_fetched_binaries(const struct call *call, unsigned char *const *binaries, size_t size) {
    const struct object *program = call->subject;
    size_t count = size / sizeof *binaries;
    size_t *sizes = program && program->program.build.id && count ? calloc(count, sizeof *sizes) : NULL;
    if (sizes)
        call->route->cl.clGetProgramInfo(program->handle, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes,
                                         sizes, NULL);
    for (size_t index = 0; sizes && index < count; index++) {
        if (binaries[index] && sizes[index]) {
            struct blob_name name = blob_name_of(binaries[index], sizes[index]);
            binaries_write(&(struct binaries_row){.build = program->program.build.id, .code = name.text});
        }
    }
    free(sizes);
}
