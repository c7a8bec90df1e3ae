/* A command, from before its enqueue is forwarded until that returns. */
#pragma once

#include "track/calls.h"

struct command {
    const struct call *call;
    uint64_t id;
    struct object *queue;
    /* Whether it has a row, and whether it will have one in `completions` too. */
    bool logged;
    bool timed;
    /* Set if --max-size leaves the command out of the log. */
    struct totals *totals;
    size_t bytes;
    bool can_add_event;
    /* Whether a launch was passed to the before_launch hook. */
    bool was_hooked;
    /* The driver writes its event here. The caller's variable is set last: it may be in the wait list. */
    cl_event *event_at;
    cl_event event;
    cl_event *application_event;
    /* The event to hand out in place of `event`. */
    cl_event proxy_event;
    /* Set once the application is known to get an event. */
    uint64_t event_id;
};

/* `can_add_event` says whether the function takes an event that may be NULL. */
ALWAYS_INLINE void command_prepare(struct command *command, const struct call *call, struct object *queue,
                                   cl_event *event, bool can_add_event) {
    *command = (struct command){
        .call = call,
        .id = thread_new_id(call->thread),
        .queue = queue,
        .can_add_event = can_add_event,
        /* No driver returns this, so it shows whether a failed enqueue wrote anything. */
        .event = (cl_event)command,
        .application_event = event,
    };
}

void command_begin(struct command *command, int8_t kind, size_t bytes);
void command_end(struct command *command, bool is_blocking);

void launch_begin(struct launch *launch, struct command *command, cl_kernel kernel, cl_uint dimensions,
                  const size_t *offset, const size_t *global, const size_t *local);
void launch_end(struct launch *launch, struct command *command);

ALWAYS_INLINE void command_deliver(const struct command *command) {
    if (command->application_event && command->event != (const void *)command)
        *command->application_event = command->proxy_event ? command->proxy_event : command->event;
}
