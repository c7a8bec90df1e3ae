/* The time that the calls of all threads cover, with overlaps counted once.
 *
 * A row is written when its call returns, so it is the ends that are in order, also where calls nest. The
 * sweep therefore runs backwards in time, through a heap of the batches. It trusts that order, and starts
 * again with more care if it meets a row that is out of it. */
#include <stdlib.h>

#include "call_row.h"

struct cursor {
    /* Of the latest call that is left. */
    int64_t end_ns;
    const struct calls *calls;
    int64_t left;
    /* The rows by their ends: made when the sweep reaches a batch that is not in that order. */
    int32_t *order;
    bool needs_order;
};

struct sweep {
    int64_t covered_ns[DEPTHS];
    /* The earliest start so far. */
    int64_t reached_ns[DEPTHS];
};

/* A call with impossible times ends before all others. */
static inline int64_t end_of(const struct calls *calls, int64_t row) {
    int64_t ns = calls->duration_ns[row];
    return has_possible_times(calls, row) ? calls->start_ns[row] + (ns > 0 ? ns : 0) : -1;
}

static struct cursor cursor_of(const struct calls *calls, bool is_trusted) {
    struct cursor cursor = {.end_ns = -1, .calls = calls, .left = calls->rows};
    for (int64_t row = is_trusted ? calls->rows - 1 : 0; row < calls->rows; row++) {
        int64_t end_ns = end_of(calls, row);
        cursor.needs_order |= end_ns < cursor.end_ns;
        cursor.end_ns = end_ns > cursor.end_ns ? end_ns : cursor.end_ns;
    }
    return cursor;
}

static int compare_ends(const void *one, const void *other, void *calls) {
    int64_t difference = end_of(calls, *(const int32_t *)one) - end_of(calls, *(const int32_t *)other);
    return (difference > 0) - (difference < 0);
}

static bool make_order(struct cursor *cursor) {
    cursor->order = malloc((size_t)cursor->left * sizeof *cursor->order);
    if (!cursor->order)
        return false;
    for (int32_t row = 0; row < cursor->left; row++)
        cursor->order[row] = row;
    qsort_r(cursor->order, (size_t)cursor->left, sizeof *cursor->order, compare_ends, (void *)cursor->calls);
    cursor->needs_order = false;
    return true;
}

static inline void add(struct sweep *sweep, enum depth depth, int64_t start_ns, int64_t end_ns) {
    int64_t reached_ns = sweep->reached_ns[depth];
    int64_t new_ns = (end_ns < reached_ns ? end_ns : reached_ns) - start_ns;
    sweep->covered_ns[depth] += new_ns > 0 ? new_ns : 0;
    sweep->reached_ns[depth] = start_ns < reached_ns ? start_ns : reached_ns;
}

/* Takes calls until another batch's is due, which ends at `next_end_ns`. Fails at a call out of order. */
static bool advance(struct sweep *whole, struct cursor *cursor, int64_t next_end_ns) {
    struct sweep sweep = *whole;
    const struct calls calls = *cursor->calls;
    int64_t left = cursor->left, end_ns = cursor->end_ns;
    for (; left; left--) {
        int64_t row = cursor->order ? cursor->order[left - 1] : left - 1;
        enum depth depth = depth_of(&calls, row);
        int64_t later_ns = end_ns;
        end_ns = end_of(&calls, row);
        if (end_ns > later_ns)
            return false;
        /* A call that touches what is covered leaves no gap, so its turn does not matter. */
        bool touches = depth == DEPTH_INSIDE && end_ns >= sweep.reached_ns[DEPTH_INSIDE];
        if (end_ns < next_end_ns && !touches)
            break;
        add(&sweep, DEPTH_INSIDE, calls.start_ns[row], end_ns);
        if (depth >= DEPTH_BLOCKED)
            add(&sweep, DEPTH_BLOCKED, calls.start_ns[row], end_ns);
        if (depth == DEPTH_BUILDING)
            add(&sweep, DEPTH_BUILDING, calls.start_ns[row], end_ns);
    }
    cursor->left = left;
    cursor->end_ns = left ? end_ns : -1;
    if (!left) {
        free(cursor->order);
        cursor->order = NULL;
    }
    *whole = sweep;
    return true;
}

static void sift_down(struct cursor **heap, int64_t count, int64_t at) {
    struct cursor *sinking = heap[at];
    for (int64_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1]->end_ns > heap[child]->end_ns;
        if (heap[child]->end_ns <= sinking->end_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

static bool sweep_all(struct cover *cover, struct cursor **heap, int64_t count) {
    struct sweep sweep = {.reached_ns = {INT64_MAX, INT64_MAX, INT64_MAX}};
    for (int64_t at = count / 2 - 1; at >= 0; at--)
        sift_down(heap, count, at);
    cover->last_ns = count > 0 ? heap[0]->end_ns : -1;
    while (count > 0 && heap[0]->end_ns >= 0) {
        if (heap[0]->needs_order && !make_order(heap[0]))
            return false;
        int64_t next_end_ns = 0;
        for (int64_t child = 1; child <= 2 && child < count; child++)
            next_end_ns = heap[child]->end_ns > next_end_ns ? heap[child]->end_ns : next_end_ns;
        if (!advance(&sweep, heap[0], next_end_ns))
            return false;
        sift_down(heap, count, 0);
    }
    cover->first_ns = sweep.reached_ns[DEPTH_INSIDE];
    for (int depth = 0; depth < DEPTHS; depth++)
        cover->covered_ns[depth] = sweep.covered_ns[depth];
    return true;
}

static bool try_cover(struct cover *cover, const struct calls *batches, int64_t count, bool is_trusted) {
    struct cursor *cursors = calloc((size_t)count + 1, sizeof *cursors);
    struct cursor **heap = calloc((size_t)count + 1, sizeof(struct cursor *));
    bool is_done = cursors && heap;
    for (int64_t at = 0; is_done && at < count; at++) {
        cursors[at] = cursor_of(&batches[at], is_trusted);
        heap[at] = &cursors[at];
    }
    is_done = is_done && sweep_all(cover, heap, count);
    for (int64_t at = 0; cursors && at < count; at++) {
        /* Calls with impossible times end the sweep, and sound ones may lie before them. */
        is_done = is_done && !(is_trusted && cursors[at].left);
        free(cursors[at].order);
    }
    free((void *)heap);
    free(cursors);
    return is_done;
}

int clprof_cover_calls(struct cover *cover, const struct calls *batches, int64_t count) {
    return try_cover(cover, batches, count, true) || try_cover(cover, batches, count, false);
}
