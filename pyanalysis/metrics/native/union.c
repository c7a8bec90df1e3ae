#include "calls.h"

struct sink {
    struct interval last;
    struct interval *open;
    int64_t horizon_ns;
    struct united united;
};

static inline void close_last(struct sink *sink) {
    if (sink->last.end_ns <= sink->horizon_ns)
        sink->united.settled_ns += sink->last.end_ns - sink->last.start_ns;
    else
        sink->open[sink->united.open++] = sink->last;
}

static inline void put(struct sink *sink, struct interval next) {
    if (next.start_ns > sink->last.end_ns) {
        close_last(sink);
        sink->last = next;
    } else if (next.end_ns > sink->last.end_ns) {
        sink->last.end_ns = next.end_ns;
    }
}

struct united clprof_unite(const struct interval *old, int64_t old_count, const int64_t *start_ns,
                           const int64_t *duration_ns, int64_t rows, int64_t horizon_ns,
                           struct interval *open) {
    struct sink sink = {.last = {INT64_MIN, INT64_MIN}, .open = open, .horizon_ns = horizon_ns};
    const struct interval *old_end = old + old_count;
    for (int64_t row = 0; row < rows; row++) {
        int64_t start = start_ns[row];
        for (; old < old_end && old->start_ns <= start; old++)
            put(&sink, *old);
        put(&sink, (struct interval){start, start + (duration_ns[row] > 0 ? duration_ns[row] : 0)});
    }
    for (; old < old_end; old++)
        put(&sink, *old);
    close_last(&sink);
    return sink.united;
}
