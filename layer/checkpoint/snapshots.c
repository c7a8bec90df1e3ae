#include "checkpoint/snapshots.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "checkpoint/budget.h"
#include "checkpoint/ledger.h"
#include "checkpoint/placement.h"
#include "checkpoint/shadows.h"

enum { MIN_PINNED_FOOTPRINT_BYTES = 4 * PIECE_BYTES, CONTENT_BYTES = PHASE_COUNT * PIECE_BYTES };

struct job {
    struct capture *capture;
    void (*progress)(void);
    cl_command_queue queue;
    /* Room for one piece in each phase, in `pinned` if that is not NULL. Made when first needed. */
    char *content;
    cl_mem pinned;
    char *views[PHASE_COUNT];
    /* During a dry run, the blobs that would have been written; otherwise NULL. */
    struct blob_name *planned;
    size_t planned_count;
    uint64_t new_bytes;
    struct holding *holding;
    bool has_changes;
};

static bool is_planned(const struct job *job, const struct blob_name *name) {
    for (size_t index = 0; index < job->planned_count; index++)
        if (strcmp(job->planned[index].text, name->text) == 0)
            return true;
    return false;
}

static bool keep_piece(struct job *job, const void *content, size_t bytes, struct blob_name *name) {
    *name = blob_name_of(content, bytes);
    if (blob_exists(name)) {
        ledger_hold(job->holding, name, 0);
        return true;
    }
    if (job->planned && is_planned(job, name))
        return true;
    if (job->planned)
        job->planned[job->planned_count++] = *name;
    else if (blob_write(content, bytes, name))
        ledger_hold(job->holding, name, bytes);
    else
        return capture_skip(job->capture, "a snapshot could not be written: %s", strerror(errno));
    job->new_bytes += bytes;
    return true;
}

/* A GPU copies several times faster into pinned host memory, but pinning takes milliseconds. */
static void open_content(struct job *job) {
    const struct capture *capture = job->capture;
    const union dispatch *cl = &capture->route->cl;
    cl_int error = CL_SUCCESS;
    if (!capture->on_cpu && capture->footprint_bytes >= MIN_PINNED_FOOTPRINT_BYTES)
        job->pinned =
            cl->clCreateBuffer(capture->context, CL_MEM_ALLOC_HOST_PTR, CONTENT_BYTES, NULL, &error);
    if (job->pinned) {
        job->content = cl->clEnqueueMapBuffer(job->queue, job->pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                              CONTENT_BYTES, 0, NULL, NULL, &error);
    }
    if (job->pinned && !job->content) {
        cl->clReleaseMemObject(job->pinned);
        job->pinned = NULL;
    }
    if (!job->pinned)
        job->content = malloc(CONTENT_BYTES);
}

static void close_content(struct job *job) {
    const union dispatch *cl = &job->capture->route->cl;
    if (!job->pinned) {
        free(job->content);
        return;
    }
    cl->clEnqueueUnmapMemObject(job->queue, job->pinned, job->content, 0, NULL, NULL);
    cl->clFinish(job->queue);
    cl->clReleaseMemObject(job->pinned);
}

static const char *read_piece(struct job *job, const struct region *region, enum phase phase, size_t offset,
                              size_t bytes) {
    job->progress();
    if (job->views[phase])
        return job->views[phase] + offset;
    if (!job->content)
        open_content(job);
    if (!job->content) {
        capture_skip(job->capture, "the host ran out of memory");
        return NULL;
    }
    char *into = job->content + (size_t)phase * PIECE_BYTES;
    return shadows_read(job->capture, job->queue, region, phase, offset, bytes, into) ? into : NULL;
}

static bool visit_piece(struct job *job, cl_uint memory, size_t offset) {
    const struct region *region = &job->capture->regions[memory];
    size_t bytes = smaller(region->bytes - offset, PIECE_BYTES);
    struct blob_name names[PHASE_COUNT];
    const char *before = read_piece(job, region, BEFORE, offset, bytes);
    if (!before || !keep_piece(job, before, bytes, &names[BEFORE]))
        return false;
    const char *after = region->is_read_only ? before : read_piece(job, region, AFTER, offset, bytes);
    if (!after)
        return false;
    /* Most pieces do not change, and comparing is faster than hashing. */
    if (region->is_read_only || memcmp(before, after, bytes) == 0)
        names[AFTER] = names[BEFORE];
    else if (!keep_piece(job, after, bytes, &names[AFTER]))
        return false;
    job->has_changes |= strcmp(names[BEFORE].text, names[AFTER].text) != 0;
    struct snapshots_row row = {
        .checkpoint = job->capture->id,
        .memory = memory,
        .offset = (int64_t)offset,
        .before = names[BEFORE].text,
        .after = names[AFTER].text,
        .page_offset = placement_page_offset(region),
    };
    return job->planned || snapshots_write(&row) ||
           capture_skip(job->capture, "the trace could take no more rows");
}

static bool visit_memory(struct job *job, cl_uint memory) {
    const struct region *region = &job->capture->regions[memory];
    for (enum phase phase = BEFORE; phase < region_phases(region); phase++)
        job->views[phase] = shadows_map(job->capture, job->queue, region, phase);
    bool visited = true;
    for (size_t offset = 0; visited && offset < region->bytes; offset += PIECE_BYTES)
        visited = visit_piece(job, memory, offset);
    for (enum phase phase = BEFORE; phase < region_phases(region); phase++)
        shadows_unmap(job->capture, job->queue, region, phase, job->views[phase]);
    return visited;
}

static bool visit_pieces(struct job *job) {
    bool visited = true;
    for (cl_uint memory = 0; visited && memory < job->capture->region_count; memory++)
        visited = visit_memory(job, memory);
    return visited;
}

/* Near the end of the budget a dry run decides, so that none of it goes on half a checkpoint. */
static bool fits(struct job dry_run) {
    struct capture *capture = dry_run.capture;
    if (budget_lacking_disk(capture_copies_bytes(capture)) == 0)
        return true;
    dry_run.planned = calloc(capture_max_pieces(capture) * PHASE_COUNT, sizeof *dry_run.planned);
    bool visited =
        dry_run.planned ? visit_pieces(&dry_run) : capture_skip(capture, "the host ran out of memory");
    free(dry_run.planned);
    close_content(&dry_run);
    uint64_t bytes = dry_run.new_bytes;
    return visited && (budget_lacking_disk(bytes) == 0 || ledger_make_room(dry_run.holding, bytes) ||
                       budget_skip_for_disk(capture, bytes));
}

uint64_t snapshots_store(struct capture *capture, void (*progress)(void)) {
    if (capture->region_count == 0)
        return 0;
    const union dispatch *cl = &capture->route->cl;
    cl_int error = CL_SUCCESS;
    struct job job = {.capture = capture, .progress = progress};
    job.queue = cl->clCreateCommandQueue(capture->context, capture->device, 0, &error);
    if (!job.queue) {
        capture_skip(capture, "the driver gave no queue for reading its snapshots (error %d)", error);
        return 0;
    }
    job.holding = ledger_open(capture);
    if (fits(job) && visit_pieces(&job) && !job.has_changes)
        capture->fate = CHANGED_NOTHING;
    close_content(&job);
    cl->clReleaseCommandQueue(job.queue);
    budget_spend_disk(job.new_bytes);
    uint64_t freed = ledger_close(job.holding, !capture_is_skipped(capture));
    return job.new_bytes - smaller(freed, job.new_bytes);
}
