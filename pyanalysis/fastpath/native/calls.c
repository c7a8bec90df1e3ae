/* Totals by function, and the API misuse that findings look for. */
#include <string.h>

#include "call_row.h"

/* A wait after more launches than this bounds the queue's length, and costs little. */
enum { FEW_LAUNCHES = 8 };

static inline int64_t wrapping_sum(int64_t one, int64_t other) {
    return (int64_t)((uint64_t)one + (uint64_t)other);
}

static __attribute__((noinline)) void keep_duration(struct function *function, int64_t ns) {
    if (!function->kept || ns < function->min_ns)
        function->min_ns = ns;
    if (ns > function->max_ns)
        function->max_ns = ns;
    if (function->kept < EXACT_UP_TO)
        function->first_ns[function->kept++] = ns;
}

static inline void add_duration(struct function *function, int64_t ns) {
    if (function->kept < EXACT_UP_TO || ns < function->min_ns || ns > function->max_ns)
        keep_duration(function, ns);
    function->total_ns = wrapping_sum(function->total_ns, ns);

    float rounded = (float)ns;
    uint32_t bits = 0;
    memcpy(&bits, &rounded, sizeof bits);
    function->steps[ns > 0 ? (bits >> 16) - FIRST_STEP + 1 : 0]++;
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
    /* A kernel among the first 256 objects, and a small index. */
    bool is_short = size >= 4 && start[0] == 0xD4 && start[3] < 0x80;
    uint32_t kernel = __builtin_expect(is_short, 1) ? start[2] : (uint32_t)take_after(&packed, 0).number;
    uint32_t index = __builtin_expect(is_short, 1) ? start[3] : (uint32_t)take_after(&packed, 0).number;
    struct argument *last = &scan->arguments[(kernel * 37 + index) % ARGUMENT_SLOTS];
    if (last->kernel != kernel || last->index != index) {
        *last = (struct argument){.kernel = kernel, .index = index};
    } else if (size && last->size == size && same_bytes(last->packed, start, size)) {
        last->repeats++;
        scan->repeated_arguments++;
        scan->repeated_argument_ns = wrapping_sum(scan->repeated_argument_ns, ns);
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

static inline struct thread_state *thread_state_of(struct scan *scan, uint32_t thread) {
    struct thread_state *state = &scan->threads[thread % THREAD_SLOTS];
    if (state->thread != thread)
        *state = (struct thread_state){.thread = thread};
    return state;
}

static inline uint64_t queue_of(struct packed packed) {
    struct value first = take_after(&packed, 0);
    return first.tag == TAG_OBJECT ? first.number : 0;
}

static void follow_wait(struct scan *scan, struct thread_state *state, uint32_t code, uint64_t queue,
                        int64_t ns) {
    if (queue && queue == state->empty_queue) {
        scan->empty_queue_waits++;
        scan->empty_queue_wait_ns = wrapping_sum(scan->empty_queue_wait_ns, ns);
        return;
    }
    if (state->launches)
        state->unneeded_wait = state->launches <= FEW_LAUNCHES && !state->exchanged ? code + 1 : 0;
    state->launches = state->exchanged = 0;
    state->empty_queue = queue;
}

static inline void follow_launch(struct scan *scan, struct thread_state *state) {
    if (state->unneeded_wait) {
        scan->waits_between_launches++;
        scan->needless_function = state->unneeded_wait - 1;
    }
    state->launches++;
    state->unneeded_wait = 0;
    state->empty_queue = 0;
}

static void follow_exchange(struct thread_state *state, uint64_t queue, bool blocked) {
    state->unneeded_wait = 0;
    state->exchanged = !blocked;
    /* It has waited for them, so a wait that follows it costs nothing. */
    state->launches = blocked ? 0 : state->launches;
    state->empty_queue = blocked ? queue : 0;
}

/* Most enqueues ask for no event, which their last bytes show far sooner than their first. */
static inline bool makes_event(const struct description *described, struct packed packed) {
    if (described->event_at < 0 || (described->event_is_last && !may_end_with(packed, TAG_EVENT)))
        return false;
    return take_after(&packed, (uint64_t)described->event_at).tag == TAG_EVENT;
}

static inline bool is_rare(const struct calls *calls, int64_t row) {
    return calls->result[row] || description_of(calls, row)->role == ROLE_BUILD;
}

/* Gives whether the call is rare. It is kept out of the loop, which then has its state in registers. */
static __attribute__((noinline)) bool follow(struct scan *scan, const struct calls *calls, int64_t row) {
    const struct description *described = description_of(calls, row);
    struct function *function = &scan->functions[described->code];
    struct packed packed = arguments_of(calls, row);
    bool blocked = depth_of(calls, row) != DEPTH_INSIDE;
    if (blocked)
        function->blocked_ns = wrapping_sum(function->blocked_ns, calls->duration_ns[row]);
    if (is_rare(calls, row))
        return true;
    function->events += makes_event(described, packed);
    switch (described->role) {
    case ROLE_LAUNCH:
        follow_launch(scan, thread_state_of(scan, calls->thread[row]));
        break;
    case ROLE_WAIT:
        follow_wait(scan, thread_state_of(scan, calls->thread[row]), (uint32_t)described->code,
                    queue_of(packed), calls->duration_ns[row]);
        break;
    case ROLE_EXCHANGE:
        follow_exchange(thread_state_of(scan, calls->thread[row]), queue_of(packed), blocked);
        break;
    case ROLE_ENQUEUE:
        thread_state_of(scan, calls->thread[row])->empty_queue = 0;
        break;
    case ROLE_INSPECT:
        thread_state_of(scan, calls->thread[row])->unneeded_wait = 0;
        break;
    case ROLE_RETAIN:
    case ROLE_RELEASE:
        count_reference(scan, packed, described->role == ROLE_RETAIN ? 1 : -1);
        break;
    default:
        break;
    }
    return false;
}

static bool scan_batch(struct scan *scan, const struct calls *batch) {
    const struct calls calls = *batch;
    bool has_rare = false;
    for (int64_t row = 0; row < calls.rows; row++) {
        if (!has_possible_times(&calls, row)) {
            scan->invalid_calls++;
            continue;
        }
        const struct description *described = description_of(&calls, row);
        add_duration(&scan->functions[described->code], calls.duration_ns[row]);
        if (described->role == ROLE_SET_ARGUMENT && !calls.result[row])
            set_argument(scan, arguments_of(&calls, row), calls.duration_ns[row]);
        else if (described->role != ROLE_NONE || described->event_at >= 0 || calls.result[row])
            has_rare |= follow(scan, batch, row);
    }
    return has_rare;
}

void clprof_scan_calls(struct scan *scan, const struct calls *batches, int64_t count, uint8_t *has_rare) {
    for (int64_t at = 0; at < count; at++)
        has_rare[at] = scan_batch(scan, &batches[at]);
}

int64_t clprof_rare_calls(const struct calls *batch, int32_t *rows) {
    int64_t found = 0;
    for (int32_t row = 0; row < batch->rows; row++)
        if (is_rare(batch, row) && has_possible_times(batch, row))
            rows[found++] = row;
    return found;
}
