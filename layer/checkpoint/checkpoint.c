/* A checkpoint only enqueues, and never waits: copies to shadow buffers behind the launch's wait list, the
 * kernel, and copies again. The application gets a proxy event: a marker behind those, or the last copy's.
 * With the kernel's own, another queue could overwrite the output, or the host could free its memory, while
 * the second copies still read it. */
#include "checkpoint/checkpoint.h"

#include <stdlib.h>

#include "base/clock.h"
#include "checkpoint/budget.h"
#include "checkpoint/host_memory.h"
#include "checkpoint/ledger.h"
#include "checkpoint/local_size.h"
#include "checkpoint/placement.h"
#include "checkpoint/read_only.h"
#include "checkpoint/selection.h"
#include "checkpoint/shadows.h"
#include "checkpoint/store.h"
#include "log/notes.h"
#include "track/hooks.h"
#include "track/threads.h"

/* The state that before_launch passes to after_launch. */
struct attempt {
    struct choice choice;
    struct capture *capture;
    int64_t spent_ns;
};

struct timing_request {
    const struct route *route;
    _Atomic int64_t *device_ns;
};

static atomic_uint last_id;

static void start(void) {
    selection_start();
    budget_start();
    if (host_memory_share_arena())
        note("shared-arena", 0, 0,
             "To leave it all the addresses that `ulimit -v` allows, the application's threads shared one "
             "malloc arena, which can slow those that allocate much. Set MALLOC_ARENA_MAX to choose "
             "otherwise.");
}

static void forked(void) {
    selection_forked();
    budget_forked();
    ledger_forked();
    store_forked();
    last_id = 0;
}

static void launch_behind_copies(const struct capture *capture, struct launch *launch) {
    if (capture->copy_count > 0) {
        launch->wait_count = 1;
        launch->wait_list = &capture->copies[capture->copy_count - 1];
    }
}

static void copy_before(struct capture *capture, struct launch *launch) {
    read_only_mark_regions(capture, launch);
    if (local_size_is_invalid(launch)) {
        capture_skip(capture,
                     "the driver accepted a local size that OpenCL forbids for this kernel and device");
    } else if (!shadows_allocate(capture, launch->queue->handle)) {
        return;
    } else if (!store_ready()) {
        shadows_release(capture);
        capture_skip(capture, "the thread that stores checkpoints could not be started");
    } else {
        placement_enqueue(capture, launch->queue->handle, launch->wait_count, launch->wait_list);
        launch_behind_copies(capture, launch);
        shadows_enqueue_copies(capture, launch->queue->handle, BEFORE, launch->wait_count, launch->wait_list);
        launch_behind_copies(capture, launch);
    }
}

static void before_launch(struct launch *launch) {
    struct bindings *bindings = bindings_of(launch->kernel);
    struct choice choice = bindings ? selection_choose(launch, bindings) : (struct choice){0};
    struct attempt *attempt = choice.take || choice.decision.device_ns ? calloc(1, sizeof *attempt) : NULL;
    if (!attempt)
        return;
    attempt->choice = choice;
    launch->hook_data = attempt;
    launch->is_checkpointed = choice.take;
    if (choice.take) {
        int64_t start_ns = clock_system_ns();
        attempt->capture = capture_new(launch, bindings);
        if (attempt->capture && !capture_is_skipped(attempt->capture))
            copy_before(attempt->capture, launch);
        attempt->spent_ns = clock_system_ns() - start_ns;
    }
}

static void on_timed(cl_event event, cl_int status, void *data) {
    struct timing_request *request = data;
    if (status == CL_COMPLETE) {
        enum injection previous = internal_calls_begin(request->route);
        *request->device_ns = event_device_ns(request->route, event);
        internal_calls_end(previous);
    }
    free(request);
}

static void time_launch(const struct route *route, cl_event event, _Atomic int64_t *device_ns) {
    struct timing_request *request = malloc(sizeof *request);
    if (request) {
        *request = (struct timing_request){route, device_ns};
        if (route->cl.clSetEventCallback(event, CL_COMPLETE, on_timed, request) != CL_SUCCESS)
            free(request);
    }
}

/* Returns the event that ends after all the copies, or NULL if the kernel's own does or none is wanted. */
static cl_event copy_after(struct capture *capture, const struct launch *launch, cl_event kernel_event) {
    const union dispatch *cl = &capture->route->cl;
    cl_command_queue queue = launch->queue->handle;
    cl_uint earlier_copies = capture->copy_count;
    cl->clRetainEvent(kernel_event);
    capture->kernel_event = kernel_event;
    if (!capture_is_skipped(capture))
        shadows_enqueue_copies(capture, queue, AFTER, 1, &kernel_event);
    /* PoCL 3.1 aborts if a command fails whose event nobody holds. */
    if (capture->copy_count == earlier_copies || !launch->wants_event)
        return NULL;
    cl_event last = capture_last_copy(capture);
    cl_event marker = NULL;
    /* PoCL's markers wait for every earlier command, whatever their wait list. On an out-of-order queue, one
     * of those may in turn be waiting for this launch. */
    if (queue_is_in_order(&launch->queue->queue) && cl->clEnqueueMarkerWithWaitList &&
        cl->clEnqueueMarkerWithWaitList(queue, 1, &last, &marker) == CL_SUCCESS)
        return marker;
    cl->clRetainEvent(last);
    return last;
}

static cl_event complete(const struct attempt *attempt, const struct launch *launch, cl_event kernel_event) {
    int64_t start_ns = clock_system_ns();
    struct capture *capture = attempt->capture;
    const struct object *device = launch->queue->queue.device;
    cl_event proxy = capture->context ? copy_after(capture, launch, kernel_event) : NULL;
    capture->id = ++last_id;
    capture->pick = attempt->choice.decision.pick;
    if (!capture_write_rows(capture))
        capture_skip(capture, "the trace could take no more rows");
    checkpoints_write(&(struct checkpoints_row){
        .id = capture->id,
        .command = launch->command,
        .shape = launch->shape,
        .device = device ? (uint32_t)device->id : 0,
        .launch_index = attempt->choice.launch_index,
        .enqueue_ns = attempt->spent_ns + clock_system_ns() - start_ns,
    });
    return proxy;
}

static cl_event after_launch(struct launch *launch, cl_int result, cl_event kernel_event) {
    struct attempt *attempt = launch->hook_data;
    struct bindings *bindings = bindings_of(launch->kernel);
    if (result != CL_SUCCESS && bindings)
        selection_rejected(launch, bindings, attempt ? attempt->choice.decision.pick : NULL);
    if (!attempt)
        return NULL;
    cl_event proxy = NULL;
    if (kernel_event && attempt->choice.decision.device_ns)
        time_launch(launch->route, kernel_event, attempt->choice.decision.device_ns);
    if (attempt->capture) {
        if (kernel_event)
            proxy = complete(attempt, launch, kernel_event);
        else
            capture_skip(attempt->capture, "the driver rejected the launch");
        store_submit(attempt->capture);
    }
    free(attempt);
    launch->hook_data = NULL;
    return proxy;
}

void checkpoint_register_hooks(void) {
    static const struct hooks checkpoint_hooks = {
        .start = start,
        .forked = forked,
        .exit = store_exit,
        .argument_set = bindings_set_argument,
        .kernel_cloned = bindings_clone,
        .object_freed = bindings_free,
        .before_launch = before_launch,
        .after_launch = after_launch,
        .after_wait = store_drain,
        .before_freeing = store_await_orphans,
    };
    hooks = &checkpoint_hooks;
}
