#include "checkpoint/shadows.h"

#include <stdlib.h>
#include <string.h>

#include "checkpoint/budget.h"
#include "checkpoint/huge_pages.h"
#include "track/events.h"

typedef __typeof__(((union dispatch *)0)->clEnqueueSVMMemcpy) block_copier;

static cl_platform_id platform_of(const struct capture *capture) {
    cl_platform_id platform = NULL;
    capture->route->cl.clGetDeviceInfo(capture->device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    return platform;
}

static bool find_usm(struct capture *capture) {
    static const enum function needed[] = {FUNCTION_clDeviceMemAllocINTEL, FUNCTION_clEnqueueMemcpyINTEL,
                                           FUNCTION_clMemFreeINTEL};
    const union dispatch *cl = &capture->route->cl;
    cl_platform_id platform = platform_of(capture);
    for (size_t index = 0; index < COUNT_OF(needed); index++) {
        void *address = cl->clGetExtensionFunctionAddressForPlatform(platform, function_names[needed[index]]);
        if (!address)
            return false;
        capture->usm.slots[needed[index]] = (any_function)address;
    }
    return true;
}

static void *new_shadow(struct capture *capture, const struct region *region) {
    const union dispatch *cl = &capture->route->cl;
    cl_int error = CL_SUCCESS;
    switch (region->kind) {
    case CHECKPOINT_MEMORIES_KIND_SVM:
        return cl->clSVMAlloc(capture->context, CL_MEM_READ_WRITE, region->bytes, 0);
    case CHECKPOINT_MEMORIES_KIND_USM:
        return find_usm(capture) ? capture->usm.clDeviceMemAllocINTEL(capture->context, capture->device, NULL,
                                                                      region->bytes, 0, &error)
                                 : NULL;
    default: {
        cl_mem buffer = huge_pages_buffer(capture, region->bytes);
        return buffer ? buffer
                      : cl->clCreateBuffer(capture->context, CL_MEM_READ_WRITE, region->bytes, NULL, &error);
    }
    }
}

static void release_shadow(const struct capture *capture, const struct region *region, void *shadow) {
    if (region->kind == CHECKPOINT_MEMORIES_KIND_SVM)
        capture->route->cl.clSVMFree(capture->context, shadow);
    else if (region->kind == CHECKPOINT_MEMORIES_KIND_USM)
        capture->usm.clMemFreeINTEL(capture->context, shadow);
    else
        capture->route->cl.clReleaseMemObject(shadow);
}

static void describe_device(struct capture *capture) {
    const union dispatch *cl = &capture->route->cl;
    cl_device_type type = 0;
    cl_bool is_unified = CL_FALSE;
    char platform[sizeof "Oclgrind"] = "";
    cl->clGetDeviceInfo(capture->device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    cl->clGetDeviceInfo(capture->device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof is_unified, &is_unified, NULL);
    cl->clGetPlatformInfo(platform_of(capture), CL_PLATFORM_NAME, sizeof platform, platform, NULL);
    capture->on_cpu = type == CL_DEVICE_TYPE_CPU;
    capture->in_host_memory = type & CL_DEVICE_TYPE_CPU || is_unified;
    /* OpenCL asks for thread safety, but this simulator has no locks. */
    capture->is_driver_single_threaded = memcmp(platform, "Oclgrind", sizeof platform) == 0;
}

bool shadows_allocate(struct capture *capture, cl_command_queue queue) {
    const union dispatch *cl = &capture->route->cl;
    cl_context context = NULL;
    if (cl->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof capture->device, &capture->device, NULL) ||
        cl->clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL))
        return capture_skip(capture, "the driver does not describe its queue");
    describe_device(capture);
    if (!budget_reserve_shadows(capture))
        return false;
    cl->clRetainContext(context);
    capture->context = context;
    for (struct region *region = capture->regions; region < capture->regions + capture->region_count;
         region++) {
        for (enum phase phase = BEFORE; phase < region_phases(region); phase++) {
            region->shadows[phase] = new_shadow(capture, region);
            if (!region->shadows[phase]) {
                shadows_release(capture);
                return capture_skip(capture, "the device had no room for a copy of %zu bytes", region->bytes);
            }
        }
    }
    return true;
}

/* The function that copies a region of SVM or USM; NULL for a memory object. */
static block_copier copier_of(const struct capture *capture, const struct region *region) {
    if (region->kind == CHECKPOINT_MEMORIES_KIND_USM)
        return capture->usm.clEnqueueMemcpyINTEL;
    return region->kind == CHECKPOINT_MEMORIES_KIND_SVM ? capture->route->cl.clEnqueueSVMMemcpy : NULL;
}

/* NVIDIA's driver reads a 1-D image array to the host, but copies none to a buffer. */
static cl_int enqueue_image_copy(const struct capture *capture, cl_command_queue queue, struct region *region,
                                 enum phase phase, cl_uint count, const cl_event *list, cl_event *done) {
    static const size_t corner[3];
    const union dispatch *cl = &capture->route->cl;
    cl_int error = cl->clEnqueueCopyImageToBuffer(queue, region->source, region->shadows[phase], corner,
                                                  region->pixels, 0, count, list, done);
    char *pixels = error ? malloc(region->bytes) : NULL;
    if (!pixels)
        return error;
    region->host_copies[phase] = pixels;
    return cl->clEnqueueReadImage(queue, region->source, CL_FALSE, corner, region->pixels, 0, 0, pixels,
                                  count, list, done);
}

/* Copies from the argument's own object. Touching a sub-buffer's parent would change where NVIDIA's driver
 * keeps the sub-buffer, and with that what overlapping ones see of each other. */
static cl_int enqueue_copy(struct capture *capture, cl_command_queue queue, const struct argument *argument,
                           enum phase phase, cl_uint count, const cl_event *list, cl_event *done) {
    const union dispatch *cl = &capture->route->cl;
    const struct region *span = &argument->span;
    struct region *region = &capture->regions[argument->row.memory.value];
    void *shadow = region->shadows[phase];
    block_copier copy = copier_of(capture, region);
    if (copy)
        return copy(queue, CL_FALSE, shadow, span->source, span->bytes, count, list, done);
    if (region->kind == CHECKPOINT_MEMORIES_KIND_IMAGE)
        return enqueue_image_copy(capture, queue, region, phase, count, list, done);
    return cl->clEnqueueCopyBuffer(queue, span->source, shadow, 0, span->origin - region->origin, span->bytes,
                                   count, list, done);
}

static bool is_repeat(const struct capture *capture, cl_uint index) {
    for (cl_uint earlier = 0; earlier < index; earlier++)
        if (capture->arguments[earlier].span.source == capture->arguments[index].span.source)
            return true;
    return false;
}

bool shadows_enqueue_copies(struct capture *capture, cl_command_queue queue, enum phase phase,
                            cl_uint wait_count, const cl_event *wait_list) {
    for (cl_uint index = 0; index < capture->argument_count; index++) {
        const struct argument *argument = &capture->arguments[index];
        if (!argument->span.source || is_repeat(capture, index) ||
            phase >= region_phases(&capture->regions[argument->row.memory.value]))
            continue;
        cl_event *done = &capture->copies[capture->copy_count];
        cl_int error = enqueue_copy(capture, queue, argument, phase, wait_count, wait_list, done);
        if (error)
            return capture_skip(capture, "the driver refused to copy argument %u (error %d)", index, error);
        capture->copy_count++;
        wait_count = 1;
        wait_list = done;
    }
    return true;
}

bool shadows_read(struct capture *capture, cl_command_queue queue, const struct region *region,
                  enum phase phase, size_t offset, size_t bytes, void *into) {
    void *shadow = region->shadows[phase];
    block_copier copy = copier_of(capture, region);
    cl_int error = copy ? copy(queue, CL_TRUE, into, (char *)shadow + offset, bytes, 0, NULL, NULL)
                        : capture->route->cl.clEnqueueReadBuffer(queue, shadow, CL_TRUE, offset, bytes, into,
                                                                 0, NULL, NULL);
    return !error || capture_skip(capture, "the driver refused to read a snapshot (error %d)", error);
}

char *shadows_map(const struct capture *capture, cl_command_queue queue, const struct region *region,
                  enum phase phase) {
    if (region->host_copies[phase])
        return region->host_copies[phase];
    cl_int error = CL_SUCCESS;
    bool is_buffer =
        region->kind == CHECKPOINT_MEMORIES_KIND_BUFFER || region->kind == CHECKPOINT_MEMORIES_KIND_IMAGE;
    return capture->on_cpu && is_buffer
               ? capture->route->cl.clEnqueueMapBuffer(queue, region->shadows[phase], CL_TRUE, CL_MAP_READ, 0,
                                                       region->bytes, 0, NULL, NULL, &error)
               : NULL;
}

void shadows_unmap(const struct capture *capture, cl_command_queue queue, const struct region *region,
                   enum phase phase, char *view) {
    if (view && !region->host_copies[phase]) {
        capture->route->cl.clEnqueueUnmapMemObject(queue, region->shadows[phase], view, 0, NULL, NULL);
        capture->route->cl.clFinish(queue);
    }
}

int64_t event_device_ns(const struct route *route, cl_event event) {
    struct maybe_i64 start = event_time(route, event, CL_PROFILING_COMMAND_START);
    int64_t end = event_time(route, event, CL_PROFILING_COMMAND_END).value;
    return start.known && end > start.value ? (int64_t)((uint64_t)end - (uint64_t)start.value) : 0;
}

int64_t shadows_copy_ns(const struct capture *capture) {
    int64_t total = 0;
    for (cl_uint index = 0; index < capture->copy_count; index++)
        total += event_device_ns(capture->route, capture->copies[index]);
    return total;
}

void shadows_release(struct capture *capture) {
    const union dispatch *cl = &capture->route->cl;
    for (struct region *region = capture->regions; region < capture->regions + capture->region_count;
         region++) {
        for (enum phase phase = BEFORE; phase < PHASE_COUNT; phase++) {
            if (region->shadows[phase]) {
                release_shadow(capture, region, region->shadows[phase]);
                region->shadows[phase] = NULL;
            }
            free(region->host_copies[phase]);
            region->host_copies[phase] = NULL;
        }
    }
    while (capture->copy_count > 0)
        cl->clReleaseEvent(capture->copies[--capture->copy_count]);
    if (capture->kernel_event) {
        cl->clReleaseEvent(capture->kernel_event);
        capture->kernel_event = NULL;
    }
    if (capture->context) {
        cl->clReleaseContext(capture->context);
        capture->context = NULL;
    }
    budget_release_shadows(capture);
}
