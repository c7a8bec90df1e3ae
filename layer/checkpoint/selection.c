/* With a launch count, exactly those launches are taken. Without one, a kernel's launch is taken when it is
 * - the first of one of its first few shapes,
 * - at least twice as large as any taken so far, in work-items or in memory,
 * - of a shape that has turned out to be frequent, or
 * - of a shape whose launches have become much slower since their values changed.
 * The last three find the real work behind warm-up and tuning launches, and each fires only a few times. */
#include "checkpoint/selection.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/options.h"

enum {
    BUCKETS = 256,
    WATCHED_SHAPES = 32,
    FIRST_SHAPES = 4,
    FREQUENT_SHAPES = 4,
    FREQUENT_LAUNCHES = 4,
    SLOWER_RETAKES = 3,
    SLOWER_FACTOR = 4,
    /* Smaller differences are within the noise of a busy machine. */
    SLOWER_BY_NS = 200000,
};

struct shape_record {
    uint64_t sizes_hash;
    uint64_t launches;
    bool taken;
    uint64_t taken_values;
    uint64_t next_timing;
    /* A driver's callback stores these, at any later time. */
    _Atomic int64_t taken_ns;
    _Atomic int64_t latest_ns;
};

/* A kernel: one build of a name, on one device. */
struct kernel_record {
    struct kernel_record *next;
    uint64_t identity;
    const void *device;
    unsigned taken_shapes;
    unsigned frequent_shapes;
    unsigned slower_retakes;
    uint64_t max_work_items;
    uint64_t max_bytes;
    struct shape_record shapes[WATCHED_SHAPES];
};

struct name_record {
    struct name_record *next;
    bool matches;
    int64_t launches;
    struct kernel_record *kernels;
    char text[];
};

static struct {
    pthread_mutex_t lock;
    char *pattern;
    uint64_t skip;
    uint64_t count;
    uint64_t matching_launches;
    struct name_record *names[BUCKETS];
} selection = {.lock = PTHREAD_MUTEX_INITIALIZER};

void selection_start(void) {
    const char *pattern = option_text("CLPROF_KERNEL");
    free(selection.pattern);
    selection.pattern = pattern ? strdup(pattern) : NULL;
    selection.skip = option_count("CLPROF_LAUNCH_SKIP", 0);
    selection.count = option_count("CLPROF_LAUNCH_COUNT", 0);
}

static struct name_record *name_record(const char *text) {
    size_t length = strlen(text);
    struct name_record **bucket = &selection.names[hash_of(text, length) % BUCKETS];
    for (struct name_record *name = *bucket; name; name = name->next)
        if (strcmp(name->text, text) == 0)
            return name;
    struct name_record *name = calloc(1, sizeof *name + length + 1);
    if (name) {
        memcpy(name->text, text, length + 1);
        name->matches = !selection.pattern || fnmatch(selection.pattern, text, 0) == 0;
        name->next = *bucket;
        *bucket = name;
    }
    return name;
}

static struct kernel_record *kernel_record(struct name_record *name, const struct launch *launch) {
    uint64_t identity = launch->kernel->kernel.identity;
    const void *device = launch->queue->queue.device;
    for (struct kernel_record *kernel = name->kernels; kernel; kernel = kernel->next)
        if (kernel->identity == identity && kernel->device == device)
            return kernel;
    struct kernel_record *kernel = calloc(1, sizeof *kernel);
    if (kernel) {
        kernel->identity = identity;
        kernel->device = device;
        kernel->next = name->kernels;
        name->kernels = kernel;
    }
    return kernel;
}

static uint64_t sizes_hash(const struct range *range) {
    size_t sizes[7] = {range->dimensions};
    memcpy(&sizes[1], range->global, sizeof range->global);
    if (range->has_local)
        memcpy(&sizes[4], range->local, sizeof range->local);
    return hash_of(sizes, sizeof sizes);
}

static uint64_t eviction_weight(const struct shape_record *shape) {
    return shape->taken ? UINT64_MAX : shape->launches;
}

/* A new shape takes the place of the rarest one. */
static struct shape_record *shape_record(struct kernel_record *kernel, const struct range *range) {
    uint64_t wanted = sizes_hash(range);
    struct shape_record *rarest = &kernel->shapes[0];
    for (struct shape_record *shape = kernel->shapes; shape < kernel->shapes + WATCHED_SHAPES; shape++) {
        if (shape->sizes_hash == wanted)
            return shape;
        rarest = eviction_weight(shape) < eviction_weight(rarest) ? shape : rarest;
    }
    rarest->sizes_hash = wanted;
    rarest->launches = 0;
    rarest->taken = false;
    return rarest;
}

static bool take_slot(unsigned *used, unsigned limit) {
    bool available = *used < limit;
    *used += available;
    return available;
}

static bool became_slower(const struct shape_record *shape) {
    int64_t then = shape->taken_ns;
    int64_t now = shape->latest_ns;
    return then > 0 && now / SLOWER_FACTOR >= then && now - then >= SLOWER_BY_NS;
}

static bool is_wanted(struct kernel_record *kernel, const struct shape_record *shape, uint64_t work_items,
                      uint64_t bytes) {
    if (!shape->taken && take_slot(&kernel->taken_shapes, FIRST_SHAPES))
        return true;
    if (work_items / 2 >= kernel->max_work_items || (bytes > 0 && bytes / 2 >= kernel->max_bytes))
        return true;
    if (shape->taken)
        return became_slower(shape) && take_slot(&kernel->slower_retakes, SLOWER_RETAKES);
    /* Each frequent shape doubles the threshold, which keeps slots for those that come after the tuning. */
    uint64_t needed = (uint64_t)FREQUENT_LAUNCHES << kernel->frequent_shapes;
    return shape->launches >= needed && take_slot(&kernel->frequent_shapes, FREQUENT_SHAPES);
}

static void choose_by_default(struct choice *choice, const struct launch *launch,
                              const struct bindings *bindings) {
    uint64_t work_items = launch->range.global[0] * launch->range.global[1] * launch->range.global[2];
    struct kernel_record *kernel = work_items ? kernel_record(bindings->name, launch) : NULL;
    if (!kernel)
        return;
    struct shape_record *shape = shape_record(kernel, &launch->range);
    uint64_t bytes = bindings_footprint_bytes(bindings);
    shape->launches++;
    if (is_wanted(kernel, shape, work_items, bytes)) {
        choice->take = true;
        choice->device_ns = &shape->taken_ns;
        choice->shape = shape;
        choice->kernel = kernel;
        choice->max_work_items = kernel->max_work_items;
        choice->max_bytes = kernel->max_bytes;
        kernel->max_work_items = work_items > kernel->max_work_items ? work_items : kernel->max_work_items;
        kernel->max_bytes = bytes > kernel->max_bytes ? bytes : kernel->max_bytes;
        shape->taken = true;
        shape->taken_values = bindings_values_hash(bindings);
        shape->taken_ns = shape->latest_ns = 0;
        shape->next_timing = shape->launches + 1;
    } else if (shape->taken && shape->launches >= shape->next_timing) {
        shape->next_timing = shape->launches + 1 + shape->launches / 4;
        choice->device_ns = bindings_values_hash(bindings) != shape->taken_values ? &shape->latest_ns : NULL;
    }
}

struct choice selection_choose(const struct launch *launch, struct bindings *bindings) {
    struct choice choice = {0};
    pthread_mutex_lock(&selection.lock);
    if (!bindings->name)
        bindings->name = name_record(launch->kernel->kernel.name ? launch->kernel->kernel.name : "");
    if (bindings->name && bindings->name->matches) {
        choice.launch_index = bindings->name->launches++;
        uint64_t position = selection.matching_launches++;
        if (position >= selection.skip && selection.count)
            choice.take = position - selection.skip < selection.count;
        else if (position >= selection.skip)
            choose_by_default(&choice, launch, bindings);
    }
    pthread_mutex_unlock(&selection.lock);
    return choice;
}

void selection_rejected(struct bindings *bindings, const struct choice *choice) {
    pthread_mutex_lock(&selection.lock);
    if (bindings->name && bindings->name->matches) {
        bindings->name->launches--;
        selection.matching_launches--;
    }
    if (choice && choice->kernel) {
        choice->shape->taken = false;
        choice->shape->launches = 0;
        choice->kernel->taken_shapes -= choice->kernel->taken_shapes > 0;
        choice->kernel->max_work_items = choice->max_work_items;
        choice->kernel->max_bytes = choice->max_bytes;
    }
    pthread_mutex_unlock(&selection.lock);
}

/* The child's log starts afresh. Its kernel objects still point at the names, so those stay. */
void selection_forked(void) {
    pthread_mutex_init(&selection.lock, NULL);
    selection.matching_launches = 0;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        for (struct name_record *name = selection.names[bucket]; name; name = name->next) {
            name->launches = 0;
            name->kernels = NULL;
        }
    }
}
