/* What both loops over calls ask of a row. */
#ifndef CLPROF_CALL_ROW_H
#define CLPROF_CALL_ROW_H

#include <stdbool.h>

#include "calls.h"
#include "packed.h"

static inline bool has_possible_times(const struct calls *calls, int64_t row) {
    const uint64_t latest_ns = 1ULL << 60, year_ns = 1ULL << 55;
    /* How far the clocks of two cores may disagree. */
    const uint64_t skew_ns = 1ULL << 30;
    return (uint64_t)calls->start_ns[row] < latest_ns &&
           (uint64_t)calls->duration_ns[row] + skew_ns < year_ns;
}

static inline const struct description *description_of(const struct calls *calls, int64_t row) {
    return &calls->descriptions[calls->function[row]];
}

static inline struct packed arguments_of(const struct calls *calls, int64_t row) {
    return (struct packed){calls->arguments + calls->offsets[row],
                           calls->arguments + calls->offsets[row + 1]};
}

static inline enum depth depth_of(const struct calls *calls, int64_t row) {
    const struct description *described = description_of(calls, row);
    if (described->role == ROLE_BUILD)
        return DEPTH_BUILDING;
    if (described->role == ROLE_WAIT)
        return DEPTH_BLOCKED;
    if (described->blocking_at < 0 || calls->result[row])
        return DEPTH_INSIDE;
    struct packed packed = arguments_of(calls, row);
    return take_after(&packed, (uint64_t)described->blocking_at).number ? DEPTH_BLOCKED : DEPTH_INSIDE;
}

#endif
