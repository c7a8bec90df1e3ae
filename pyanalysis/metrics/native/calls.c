#include "calls.h"

#include <stdbool.h>
#include <string.h>

#include "packed.h"

/* A wait after more launches than this bounds the queue's length, and costs little. */
enum { FEW_LAUNCHES = 8 };

static inline void tally(struct function *function, struct durations *durations, int64_t ns) {
    if (function->count < EXACT_UP_TO)
        durations->first[function->count] = ns;
    if (!function->count++ || ns < function->least_ns)
        function->least_ns = ns;
    if (ns > function->most_ns)
        function->most_ns = ns;
    function->total_ns = (int64_t)((uint64_t)function->total_ns + (uint64_t)ns);

    float rounded = (float)ns;
    uint32_t bits = 0;
    memcpy(&bits, &rounded, sizeof bits);
    durations->steps[ns > 0 ? (bits >> 16) - FIRST_STEP + 1 : 0]++;
}

/* Most are a few bytes, for which a call of memcmp costs more than the comparison. */
static inline bool same_bytes(const uint8_t *one, const uint8_t *other, uint32_t size) {
    if (size < 8 || size > 16)
        return !memcmp(one, other, size);
    return !memcmp(one + size - 8, other + size - 8, 8) && !memcmp(one, other, 8);
}

static inline void set_argument(struct scan *scan, struct packed packed, int64_t ns) {
    const uint8_t *start = packed.at;
    uint32_t size = (uint32_t)(packed.end - start);
    uint32_t kernel = (uint32_t)take_after(&packed, 0).number;
    uint32_t index = (uint32_t)take_after(&packed, 0).number;
    struct argument *last = &scan->arguments[(kernel * 37 + index) % ARGUMENT_SLOTS];
    if (last->kernel != kernel || last->index != index) {
        *last = (struct argument){.kernel = kernel, .index = index};
    } else if (size && last->size == size && same_bytes(last->packed, start, size)) {
        last->repeats++;
        scan->repeated_arguments++;
        scan->repeated_argument_ns += (uint32_t)ns;
    } else if (kernel < scan->objects) {
        scan->varied[kernel] = 1;
    }
    last->packed = start;
    last->size = size;
}

static void count_reference(struct scan *scan, struct packed packed, int change) {
    struct value subject = take_after(&packed, 0);
    if (subject.tag == TAG_EVENT)
        scan->event_references += change;
    else if (subject.tag == TAG_OBJECT && subject.number < (uint64_t)scan->objects)
        scan->references[subject.number] += change;
}

static inline struct rhythm *rhythm_of(struct scan *scan, uint32_t thread) {
    struct rhythm *rhythm = &scan->rhythms[thread % THREAD_SLOTS];
    if (rhythm->thread != thread)
        *rhythm = (struct rhythm){.thread = thread};
    return rhythm;
}

static inline uint64_t queue_of(struct packed packed) {
    struct value first = take_after(&packed, 0);
    return first.tag == TAG_OBJECT ? first.number : 0;
}

static void follow_wait(struct scan *scan, struct rhythm *rhythm, uint32_t code, uint64_t queue, int64_t ns) {
    if (queue && queue == rhythm->drained) {
        scan->waits_on_nothing++;
        scan->waits_on_nothing_ns += (uint32_t)ns;
        return;
    }
    if (rhythm->launches)
        rhythm->suspect = rhythm->launches <= FEW_LAUNCHES && !rhythm->exchanged ? code + 1 : 0;
    rhythm->launches = rhythm->exchanged = 0;
    rhythm->drained = queue;
}

static inline void follow_launch(struct scan *scan, struct rhythm *rhythm) {
    if (rhythm->suspect) {
        scan->waits_between_launches++;
        scan->needless_function = rhythm->suspect - 1;
    }
    rhythm->launches++;
    rhythm->suspect = 0;
    rhythm->drained = 0;
}

/* Gives whether the call blocked. */
static bool follow_exchange(const struct function *function, struct rhythm *rhythm, struct packed packed) {
    uint64_t queue = queue_of(packed);
    bool blocks = function->blocking_at >= 0 && take_after(&packed, (uint64_t)function->blocking_at).number;
    rhythm->suspect = 0;
    rhythm->exchanged = !blocks;
    rhythm->drained = blocks ? queue : 0;
    return blocks;
}

/* Follows a call that succeeded, and gives whether it blocked. */
static inline bool follow(struct scan *scan, uint32_t code, uint32_t thread, struct packed packed,
                          int64_t ns) {
    struct function *function = &scan->functions[code];
    if (function->event_at >= 0) {
        struct packed rest = packed;
        function->events += take_after(&rest, (uint64_t)function->event_at).tag == TAG_EVENT;
    }
    switch (function->role) {
    case ROLE_SET_ARGUMENT:
        set_argument(scan, packed, ns);
        return false;
    case ROLE_LAUNCH:
        follow_launch(scan, rhythm_of(scan, thread));
        return false;
    case ROLE_WAIT:
        follow_wait(scan, rhythm_of(scan, thread), code, queue_of(packed), ns);
        return true;
    case ROLE_EXCHANGE:
        return follow_exchange(function, rhythm_of(scan, thread), packed);
    case ROLE_ENQUEUE:
        rhythm_of(scan, thread)->drained = 0;
        return false;
    case ROLE_INSPECT:
        rhythm_of(scan, thread)->suspect = 0;
        return false;
    case ROLE_RETAIN:
    case ROLE_RELEASE:
        count_reference(scan, packed, function->role == ROLE_RETAIN ? 1 : -1);
        return false;
    default:
        return function->role == ROLE_BUILD;
    }
}

struct scanned clprof_scan_calls(struct scan *scan, const struct calls *calls, int32_t *blocked_rows) {
    struct scanned scanned = {.last_ns = INT64_MIN};
    const struct calls in = *calls;
    for (int64_t row = 0; row < in.rows; row++) {
        uint32_t code = (uint32_t)in.codes[in.function[row]];
        int64_t start_ns = in.start_ns[row], ns = in.duration_ns[row];
        int64_t end_ns = (int64_t)((uint64_t)start_ns + (uint64_t)ns);
        tally(&scan->functions[code], &scan->durations[code], ns);
        scanned.last_ns = end_ns > scanned.last_ns ? end_ns : scanned.last_ns;

        int32_t role = scan->functions[code].role;
        bool blocked = role == ROLE_BUILD || role == ROLE_WAIT;
        if (in.result[row]) {
            scanned.failures++;
        } else {
            struct packed packed = {in.arguments + in.offsets[row], in.arguments + in.offsets[row + 1]};
            blocked = follow(scan, code, in.thread[row], packed, ns);
        }
        if (blocked)
            blocked_rows[scanned.blocked++] = (int32_t)row;
    }
    return scanned;
}
