#include "track/commands.h"

#include "log/notes.h"
#include "track/dropped.h"
#include "track/events.h"
#include "track/hooks.h"
#include "track/kernels.h"
#include "track/lifetime.h"
#include "track/memory.h"
#include "track/watch.h"

ALWAYS_INLINE void begin(struct command *command, int8_t kind, uint32_t shape, size_t bytes,
                         bool wants_times) {
    const struct call *call = command->call;
    const struct object *queue = command->queue;
    bool can_time = queue && queue->queue.watch && (command->can_add_event || command->application_event);
    struct commands_row row = {
        .id = command->id,
        .function = (int16_t)call->function,
        .thread = call->thread->id,
        .enqueue_ns = call->start_ns,
        .kind = kind,
        .queue = queue ? (uint32_t)queue->id : 0,
        .shape = SOME_IF(shape != 0, shape),
        .bytes = SOME_IF(bytes <= INT64_MAX, (int64_t)bytes),
        .timed = wants_times && can_time,
    };
    command->logged = call->logged && commands_append(&call->thread->logs[TABLE_commands], &row);
    command->timed = (command->logged || command->totals) && row.timed;
    command->bytes = bytes;
    command->event_at = command->timed || command->application_event ? &command->event : NULL;
}

void command_begin(struct command *command, int8_t kind, size_t bytes) {
    if (UNLIKELY(command->call->dropped))
        command->totals = dropped_totals(kind, command->queue, NULL);
    begin(command, kind, 0, bytes, true);
}

static struct report_target target_of(const struct command *command) {
    return (struct report_target){command->id, command->totals};
}

static struct object *new_application_event(struct command *command) {
    const struct call *call = command->call;
    cl_event handle = command->proxy_event ? command->proxy_event : command->event;
    struct object *event = event_new(call, handle, command->id, command->queue);
    if (!event)
        return NULL;
    command->event_id = command->id;
    event->event.target = target_of(command);
    event->event.profiling_hidden = command->queue && command->queue->queue.profiling_hidden;
    if (command->proxy_event && command->queue) {
        event->event.timed = command->event;
        command->queue->queue.proxy_events++;
        event->event.type = CL_COMMAND_NDRANGE_KERNEL;
        call->route->cl.clGetEventInfo(command->event, CL_EVENT_COMMAND_TYPE, sizeof event->event.type,
                                       &event->event.type, NULL);
    }
    return event;
}

static void follow(const struct command *command, struct object *event) {
    const struct call *call = command->call;
    struct watched watched = {
        .event = command->event, .target = target_of(command), .enqueued_ns = call->end_ns};
    if (event && !command->proxy_event) {
        event_share(event);
        watched.shared = event;
    } else if (command->application_event) {
        call->route->cl.clRetainEvent(command->event);
    }
    object_publish(event);
    watch_add(command->queue->queue.watch, call->thread, watched);
}

void command_end(struct command *command, bool is_blocking) {
    const struct call *call = command->call;
    lifetime_after_enqueue();
    if (UNLIKELY(call->result != CL_SUCCESS)) {
        /* A blocking enqueue that returns this has enqueued its command, which failed. */
        if (command->logged && is_blocking && call->result == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
            report_end(call->thread, call->route, target_of(command), NULL, call->result, call->end_ns);
        else if (command->logged)
            report_untimed(call->thread, command->id, COMPLETIONS_OUTCOME_REJECTED, call->result,
                           call->end_ns);
        return;
    }
    if (UNLIKELY(!command->queue) && (call->logged || call->dropped))
        note_omission(OMITTED_QUEUE_TIMES);
    if (UNLIKELY(command->totals))
        dropped_command(command->totals, command->bytes);
    bool has_event = command->event && command->event != (void *)command;
    struct object *event = has_event && command->application_event ? new_application_event(command) : NULL;
    /* A blocking write may return as soon as the driver has a copy of the data. */
    bool has_completed = is_blocking && has_event && event_status(call->route, command->event) == CL_COMPLETE;
    if (has_event && command->timed && !has_completed)
        follow(command, event);
    else
        object_publish(event);
    if (has_completed && command->timed) {
        report_end(call->thread, call->route, target_of(command), command->event, CL_COMPLETE, call->end_ns);
        if (!command->application_event)
            call->route->cl.clReleaseEvent(command->event);
    }
    if (is_blocking)
        watch_after_wait(call, command->queue, has_completed ? call->start_ns : 0);
}

/* The driver has checked nothing yet, so the arrays are read only if the other arguments are valid. */
static bool read_range(struct range *range, cl_uint dimensions, const size_t *offset, const size_t *global,
                       const size_t *local) {
    *range = (struct range){.dimensions = 1, .global = {0, 1, 1}, .local = {1, 1, 1}};
    if (dimensions < 1 || dimensions > 3 || !global)
        return false;
    range->dimensions = dimensions;
    range->has_local = local != NULL;
    for (cl_uint axis = 0; axis < dimensions; axis++) {
        range->global[axis] = global[axis];
        range->local[axis] = local ? local[axis] : 1;
        range->offset[axis] = offset ? offset[axis] : 0;
    }
    return true;
}

static bool same_range(const struct range *a, const struct range *b) {
    size_t differences = (a->dimensions ^ b->dimensions) | (size_t)(a->has_local ^ b->has_local);
    for (size_t axis = 0; axis < 3; axis++)
        differences |= (a->global[axis] ^ b->global[axis]) | (a->local[axis] ^ b->local[axis]) |
                       (a->offset[axis] ^ b->offset[axis]);
    return !differences;
}

static void write_shape(struct thread *thread, const struct cached_shape *shape) {
    const struct range *range = &shape->range;
    shapes_append(&thread->logs[TABLE_shapes], &(struct shapes_row){
                                                   .id = shape->id,
                                                   .kernel = shape->kernel,
                                                   .dimensions = (uint8_t)range->dimensions,
                                                   .global_x = range->global[0],
                                                   .global_y = range->global[1],
                                                   .global_z = range->global[2],
                                                   .local_x = SOME_IF(range->has_local, range->local[0]),
                                                   .local_y = SOME_IF(range->has_local, range->local[1]),
                                                   .local_z = SOME_IF(range->has_local, range->local[2]),
                                                   .offset_x = range->offset[0],
                                                   .offset_y = range->offset[1],
                                                   .offset_z = range->offset[2],
                                               });
}

static uint32_t shape_of(struct thread *thread, uint32_t kernel, const struct range *range) {
    static atomic_uint last_id;
    uint64_t key = kernel;
    for (size_t axis = 0; axis < range->dimensions; axis++)
        key = key * 0x10001 + range->global[axis] * 0x1003F + range->local[axis] * 0x3B9ACB +
              range->offset[axis];
    struct cached_shape *cached = &thread->shape_cache[(key * 0x9E3779B97F4A7C15 >> 40) % CACHED_SHAPES];
    if (UNLIKELY(!cached->id || cached->kernel != kernel || !same_range(&cached->range, range))) {
        *cached = (struct cached_shape){atomic_fetch_add(&last_id, 1) + 1, kernel, *range};
        write_shape(thread, cached);
    }
    return cached->id;
}

static bool is_to_be_timed(const struct object *kernel) {
    return !kernel || !kernel->kernel.sampling || kernel_is_sampled(kernel);
}

void launch_begin(struct launch *launch, struct command *command, cl_kernel kernel, cl_uint dimensions,
                  const size_t *offset, const size_t *global, const size_t *local) {
    const struct call *call = command->call;
    launch->kernel = object_find_kind(kernel, OBJECTS_KIND_KERNEL);
    if (UNLIKELY(!call->logged)) {
        command->totals =
            call->dropped ? dropped_totals(COMMANDS_KIND_LAUNCH, command->queue, launch->kernel) : NULL;
        begin(command, COMMANDS_KIND_LAUNCH, 0, NO_BYTES, call->dropped && is_to_be_timed(launch->kernel));
        return;
    }
    launch->route = call->route;
    launch->command = command->id;
    launch->queue = command->queue;
    launch->wants_event = command->application_event != NULL;
    bool is_valid = read_range(&launch->range, launch->queue ? dimensions : 0, offset, global, local);
    launch->shape = shape_of(call->thread, launch->kernel ? (uint32_t)launch->kernel->id : 0, &launch->range);
    bool wants_times = is_to_be_timed(launch->kernel);
    command->was_hooked = hooks && is_valid && launch->kernel;
    if (command->was_hooked)
        hooks->before_launch(launch);
    wants_times |= launch->hook_data && launch->is_checkpointed;
    begin(command, COMMANDS_KIND_LAUNCH, launch->shape, NO_BYTES, wants_times);
    if (launch->hook_data)
        command->event_at = &command->event;
}

static void end_checkpoint(struct launch *launch, struct command *command) {
    const struct call *call = command->call;
    cl_event event = call->result == CL_SUCCESS ? command->event : NULL;
    command->proxy_event = hooks->after_launch(launch, call->result, event);
    if (event && !command->application_event && !command->timed)
        call->route->cl.clReleaseEvent(event);
}

void launch_end(struct launch *launch, struct command *command) {
    if (UNLIKELY(launch->hook_data || (command->was_hooked && command->call->result != CL_SUCCESS)))
        end_checkpoint(launch, command);
    command_end(command, false);
}
