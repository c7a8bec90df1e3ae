/* What both loops over calls ask of a row. */
#pragma once

#include <stdbool.h>

#include "calls.h"
#include "packed.h"

static inline bool has_possible_times(const struct calls *calls, int64_t row) {
    const int64_t latest_ns = 1LL << 60, year_ns = 1LL << 55;
    /* How far the clocks of two cores may disagree. */
    const int64_t skew_ns = 1LL << 30;
    int64_t start_ns = calls->start_ns[row], ns = calls->duration_ns[row];
    return __builtin_expect(!((uint64_t)start_ns >> 60 | (uint64_t)ns >> 55), 1) ||
           (start_ns >= 0 && start_ns < latest_ns && ns > -skew_ns && ns < year_ns);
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
    if (__builtin_expect(!described->may_block, 1))
        return DEPTH_INSIDE;
    if (described->role == ROLE_BUILD)
        return DEPTH_BUILDING;
    if (described->role == ROLE_WAIT)
        return DEPTH_BLOCKED;
    if (calls->result[row])
        return DEPTH_INSIDE;
    struct packed packed = arguments_of(calls, row);
    return take_after(&packed, (uint64_t)described->blocking_at).number ? DEPTH_BLOCKED : DEPTH_INSIDE;
}
