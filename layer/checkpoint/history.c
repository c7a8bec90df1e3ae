/* A family is a kernel's launches with one local size, whatever their number of work-groups. Nothing says
 * whether a launch will be the last, so a family's first is taken at once, and so is one that dwarfs all
 * before it or seems to end a warm-up. Any other must show something that no pick does, and the launches
 * since the last pick must have earned its copies. So a kernel that runs little gets one checkpoint, and a
 * hot one gets a typical one. */
#include "checkpoint/history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

enum {
    FIRST_FAMILIES = 4,
    FIRST_SHAPES = 4,
    WATCHED_SHAPES = 32,
    FREQUENT_SHAPES = 4,
    FREQUENT_LAUNCHES = 4,
    /* A frequent shape has at least one in so many of the kernel's launches. */
    FREQUENT_DIVISOR = 8,
    /* Launches are alike within this factor, in size or in time. If picks lie that far apart, any launch
     * between two is within 1.5 times of one. */
    ALIKE_FACTOR = 2,
    /* A profile stands for no launch beyond this factor: see pyanalysis/summary/families.py. */
    REACH_FACTOR = 4,
    /* Fewer launches than this show no trend. */
    TREND_LAUNCHES = 16,
    /* Within a warm-up's few launches, no step's number grows by this factor, even if it doubles. */
    WARM_UP_LAUNCHES = 3,
    HIGHER_COUNT_FACTOR = 10,
    OTHER_TIMES = 3,
    RECENT_TIMES = 3,
    /* In one launch, a smaller difference is within the noise of a busy machine. */
    SLOWER_BY_NS = 200000,
    /* Many times a scheduler's time slice, so that one such launch is no accident. */
    LONG_NS = 100000000,
    /* A kernel is cold if it has less than one in so many parts of all kernels' time. */
    COLD_DIVISOR = 100,
    RETRIES = 4,
    /* A kernel that has changed nothing in so many checkpoints is taken never to. */
    IDLE_PICKS = 3,
    RETRY_FACTOR = 4,
    /* A launch earns the most of these. A checkpoint costs about a second for each GiB that it reaches. */
    BYTES_PER_LAUNCH = 2 << 20,
    BYTES_PER_WORK_ITEM = 4,
    BYTES_PER_NS = 1,
};

struct shape {
    uint64_t hash;
    uint64_t launches;
    /* Its latest. */
    const struct pick *pick;
    uint64_t next_timing;
    unsigned timings;
    /* Of launches with other values than any pick's. A driver's callback stores these, at any later time. */
    _Atomic int64_t recent_ns[RECENT_TIMES];
};

/* A kernel is one build of a name, on one device. */
struct history {
    struct history *next;
    uint64_t identity;
    const void *device;
    _Atomic uint64_t launches;
    double work_items;
    double earned_bytes;
    /* An estimate, from the launches whose shape has been timed. */
    double time_ns;
    /* The latest first. */
    struct pick *picks;
    struct shape shapes[WATCHED_SHAPES];
};

/* What the picks so far show, seen from a new launch. */
struct survey {
    unsigned picks[MOTIVE_COUNT];
    /* Those that had to be earned. */
    unsigned earned_picks;
    unsigned idle_picks;
    double max_work_items;
    uint64_t max_bytes;
    /* The factor between its size and the nearest in its family; INFINITY if that has no pick. */
    double nearest;
    bool has_kept;
};

static double all_kernels_ns;

struct history *history_of(struct history **list, const struct launch *launch) {
    uint64_t identity = launch->kernel->kernel.identity;
    const void *device = launch->queue->queue.device;
    for (struct history *history = *list; history; history = history->next)
        if (history->identity == identity && history->device == device)
            return history;
    struct history *history = calloc(1, sizeof *history);
    if (history) {
        history->identity = identity;
        history->device = device;
        history->next = *list;
        *list = history;
    }
    return history;
}

static double larger(double one, double other) {
    return one > other ? one : other;
}

static double factor_between(double one, double other) {
    return one > 0 && other > 0 ? larger(one / other, other / one) : INFINITY;
}

static bool are_alike(double one, double other) {
    return factor_between(one, other) < ALIKE_FACTOR;
}

static struct pick describe(const struct range *range) {
    size_t sizes[7] = {range->dimensions};
    if (range->has_local)
        memcpy(&sizes[1], range->local, sizeof range->local);
    memcpy(&sizes[4], range->global, sizeof range->global);
    return (struct pick){
        .family = hash_of(sizes, sizeof sizes - sizeof range->global),
        .shape = hash_of(sizes, sizeof sizes),
        .work_items = (double)range->global[0] * (double)range->global[1] * (double)range->global[2],
    };
}

static uint64_t eviction_weight(const struct shape *shape) {
    return shape->pick ? UINT64_MAX : shape->launches;
}

static void set_pick(struct shape *shape, const struct pick *pick) {
    shape->pick = pick;
    shape->next_timing = shape->timings = 0;
    for (int index = 0; index < RECENT_TIMES; index++)
        shape->recent_ns[index] = 0;
}

/* A new shape takes the first free place, or else that of the rarest one. */
static struct shape *shape_of(struct history *history, uint64_t hash) {
    struct shape *rarest = &history->shapes[0];
    for (struct shape *shape = history->shapes; shape < history->shapes + WATCHED_SHAPES; shape++) {
        if (shape->hash == hash)
            return shape;
        rarest = eviction_weight(shape) < eviction_weight(rarest) ? shape : rarest;
    }
    rarest->hash = hash;
    rarest->launches = 0;
    set_pick(rarest, NULL);
    return rarest;
}

static struct survey survey_picks(const struct history *history, const struct pick *launch) {
    struct survey survey = {.nearest = INFINITY};
    for (const struct pick *pick = history->picks; pick; pick = pick->earlier) {
        survey.picks[pick->motive]++;
        survey.earned_picks += pick->motive > HIGHER_COUNT;
        survey.max_work_items = larger(survey.max_work_items, pick->work_items);
        survey.max_bytes = pick->bytes > survey.max_bytes ? pick->bytes : survey.max_bytes;
        double factor = factor_between(pick->work_items, launch->work_items);
        if (pick->family == launch->family && factor < survey.nearest)
            survey.nearest = factor;
        survey.idle_picks += pick->fate == CHANGED_NOTHING;
        survey.has_kept |= pick->fate == KEPT;
    }
    return survey;
}

/* Their median, which is 0 until most of them are known, unless the first is long. */
static int64_t recent_ns(const struct shape *shape) {
    int64_t first = shape->recent_ns[0];
    int64_t second = shape->recent_ns[1];
    int64_t third = shape->recent_ns[2];
    if (second == 0 && third == 0 && first >= LONG_NS)
        return first;
    int64_t low = first < second ? first : second;
    int64_t high = first < second ? second : first;
    return third < low ? low : third > high ? high : third;
}

/* With `is_trend`, a smaller change counts, and one for the better too. */
static bool has_other_time(const struct history *history, const struct shape *shape, bool is_trend) {
    double now = (double)recent_ns(shape);
    if (now == 0 || !shape->pick)
        return false;
    double slowest = 0;
    for (const struct pick *pick = history->picks; pick; pick = pick->earlier) {
        if (pick->shape != shape->hash)
            continue;
        double then = (double)pick->device_ns;
        if (then == 0 || are_alike(now, then) || are_alike(now, (double)pick->neighbours_ns))
            return false;
        slowest = larger(slowest, then);
    }
    return is_trend || (now >= slowest * REACH_FACTOR && now - slowest >= SLOWER_BY_NS);
}

static bool has_frequent_share(const struct shape *shape, const struct pick *launch) {
    return shape->launches * FREQUENT_DIVISOR > launch->index;
}

/* Each frequent shape doubles the threshold, which keeps slots for those that come after a tuning phase. */
static bool is_frequent(const struct shape *shape, const struct pick *launch, const struct survey *survey) {
    unsigned earlier = survey->picks[FREQUENT];
    return !shape->pick && earlier < FREQUENT_SHAPES &&
           shape->launches >= (uint64_t)FREQUENT_LAUNCHES << earlier && has_frequent_share(shape, launch);
}

/* With equal values, only other contents can make it change something, and those take a while to come. */
static bool is_worth_a_retry(const struct pick *last, const struct pick *launch, const struct survey *survey,
                             const struct bindings *bindings) {
    if (survey->has_kept || survey->picks[RETRY] >= RETRIES || survey->idle_picks >= IDLE_PICKS ||
        launch->index <= last->index * RETRY_FACTOR)
        return false;
    return last->fate == FOUND_NO_ROOM || launch->index >= TREND_LAUNCHES ||
           bindings_values_hash(bindings) != last->values;
}

/* A warm-up often differs from the work only in a count of trips, and the work may be one launch, whose time
 * comes too late. A count that was 0 says nothing, since steps and offsets start there. */
static bool ends_a_warm_up(const struct shape *shape, const struct bindings *bindings) {
    if (!shape->pick || shape->launches > WARM_UP_LAUNCHES + 1)
        return false;
    for (cl_uint index = 0; index < COUNTED_ARGUMENTS; index++) {
        uint32_t before = shape->pick->counts[index];
        if (before > 0 && bindings_count(bindings, index) / HIGHER_COUNT_FACTOR >= before)
            return true;
    }
    return false;
}

/* Sets the motive of a launch that is wanted. The history does not have the launch yet. */
static bool is_wanted(const struct history *history, const struct shape *shape, struct pick *launch,
                      const struct bindings *bindings) {
    const struct pick *last = history->picks;
    struct survey survey = survey_picks(history, launch);
    double items = launch->work_items;
    launch->motive = NEW_FAMILY;
    if (!last || (isinf(survey.nearest) && survey.picks[NEW_FAMILY] < FIRST_FAMILIES))
        return true;
    launch->motive = LARGER;
    if (items > history->work_items * ALIKE_FACTOR ||
        (launch->bytes > 0 && launch->bytes / ALIKE_FACTOR >= survey.max_bytes))
        return true;
    launch->motive = HIGHER_COUNT;
    if (!survey.picks[HIGHER_COUNT] && ends_a_warm_up(shape, bindings))
        return true;
    if (launch->earned_bytes - last->earned_bytes < (double)launch->bytes * (1 + survey.earned_picks))
        return false;

    bool is_trend =
        launch->index >= last->index + TREND_LAUNCHES && launch->index >= last->index + last->index / 2;
    /* Such as the end of a factorisation, which is a small part of its time. */
    bool is_minor = items * REACH_FACTOR * (double)launch->index < history->work_items;
    bool is_cold = history->time_ns * COLD_DIVISOR < all_kernels_ns;
    /* Among a few shapes a small one counts too, since `tune` checks a change on each checkpoint. */
    bool has_few_shapes = history->shapes[FIRST_SHAPES].launches == 0;
    if (items > survey.max_work_items * REACH_FACTOR || (has_few_shapes && survey.nearest > REACH_FACTOR) ||
        (is_trend && survey.nearest >= ALIKE_FACTOR && !is_minor))
        launch->motive = OTHER_SIZE;
    else if (is_frequent(shape, launch, &survey))
        launch->motive = FREQUENT;
    else if (survey.picks[OTHER_TIME] < OTHER_TIMES && has_other_time(history, shape, is_trend && !is_cold))
        launch->motive = OTHER_TIME;
    else if (!is_cold && is_worth_a_retry(last, launch, &survey, bindings))
        launch->motive = RETRY;
    else
        return false;
    return true;
}

static void credit(struct history *history, const struct shape *shape, const struct pick *launch) {
    double known_ns = (double)recent_ns(shape);
    if (known_ns == 0 && shape->pick)
        known_ns = (double)shape->pick->device_ns;
    history->time_ns += known_ns;
    all_kernels_ns += known_ns;
    history->earned_bytes +=
        larger(larger(launch->work_items * BYTES_PER_WORK_ITEM, known_ns * BYTES_PER_NS), BYTES_PER_LAUNCH);
}

/* With equal values, a change of time is the machine's. A frequent shape with no pick is timed so that long
 * launches earn it one. The gaps grow, so timing costs next to nothing. */
static _Atomic int64_t *timing_slot(struct shape *shape, const struct pick *launch,
                                    const struct bindings *bindings) {
    enum { GAP_DIVISOR = 16 };
    bool is_watched = shape->pick || (shape->launches > 1 && has_frequent_share(shape, launch));
    if (!is_watched || shape->launches < shape->next_timing)
        return NULL;
    shape->next_timing = shape->launches + 1 + shape->launches / GAP_DIVISOR;
    if (shape->pick && bindings_values_hash(bindings) == shape->pick->values)
        return NULL;
    return &shape->recent_ns[shape->timings++ % RECENT_TIMES];
}

struct decision history_add(struct history *history, const struct range *range,
                            const struct bindings *bindings) {
    struct pick launch = describe(range);
    if (launch.work_items == 0)
        return (struct decision){0};
    struct shape *shape = shape_of(history, launch.shape);
    shape->launches++;
    credit(history, shape, &launch);
    launch.bytes = bindings_footprint_bytes(bindings);
    launch.index = history->launches;
    launch.earned_bytes = history->earned_bytes;
    struct pick *pick = is_wanted(history, shape, &launch, bindings) ? malloc(sizeof *pick) : NULL;
    history->launches = launch.index + 1;
    history->work_items += launch.work_items;
    if (!pick)
        return (struct decision){.device_ns = timing_slot(shape, &launch, bindings)};
    *pick = launch;
    pick->earlier = history->picks;
    pick->history = history;
    pick->values = bindings_values_hash(bindings);
    for (cl_uint index = 0; index < COUNTED_ARGUMENTS; index++)
        pick->counts[index] = bindings_count(bindings, index);
    pick->neighbours_ns = recent_ns(shape);
    history->picks = pick;
    set_pick(shape, pick);
    return (struct decision){pick, &pick->device_ns};
}

void history_remove(struct history *history, const struct range *range, struct pick *pick) {
    struct pick launch = describe(range);
    if (launch.work_items == 0 || history->launches == 0)
        return;
    history->launches--;
    history->work_items = larger(history->work_items - launch.work_items, 0);
    struct shape *shape = shape_of(history, launch.shape);
    shape->launches -= shape->launches > 0;
    struct pick **place = &history->picks;
    while (*place && *place != pick)
        place = &(*place)->earlier;
    if (!*place)
        return;
    *place = pick->earlier;
    free(pick);
    const struct pick *latest = history->picks;
    while (latest && latest->shape != shape->hash)
        latest = latest->earlier;
    set_pick(shape, latest);
}

void history_forked(void) {
    all_kernels_ns = 0;
}

double pick_weight_ns(const struct pick *pick) {
    return (double)pick->history->launches * (double)pick->device_ns;
}
