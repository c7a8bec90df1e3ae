/* How a wave's addresses lie, in the words that a programmer would use. */
#include <stdbool.h>

#include "wave.h"

/* Fewer random addresses are too often in order. */
enum { MIN_RISING = 5 };

static int64_t gap(const struct wave *wave, uint32_t i) {
    return (int64_t)(wave->addresses[i + 1] - wave->addresses[i]);
}

/* Whether at least half of the neighbouring lanes are one distance apart. Rows of a work-group that is
 * narrower than the wave break the others. */
static bool usual_gap(const struct wave *wave, int64_t *usual) {
    uint32_t gaps = wave->count - 1, lead = 0, votes = 0;
    for (uint32_t i = 0; i < gaps; i++) {
        if (!lead)
            *usual = gap(wave, i);
        lead = gap(wave, i) == *usual ? lead + 1 : lead - 1;
    }
    for (uint32_t i = 0; i < gaps; i++)
        votes += gap(wave, i) == *usual;
    return 2 * votes > gaps;
}

/* The distance from each lane to the next, where idle lanes alone make holes or unequal gaps; else 0. */
static int64_t stride_across_idle_lanes(const struct wave *wave, int64_t width) {
    uint32_t last = wave->count - 1;
    int64_t first_step = wave->lanes[1] - wave->lanes[0];
    if ((uint32_t)(wave->lanes[last] - wave->lanes[0]) == last)
        return 0;
    int64_t stride = gap(wave, 0) / first_step;
    bool is_unequal = false;
    for (uint32_t i = 0; i < last; i++) {
        int64_t step = wave->lanes[i + 1] - wave->lanes[i];
        if (gap(wave, i) / step != stride || gap(wave, i) % step)
            return 0;
        is_unequal |= step != first_step;
    }
    return is_unequal || (stride >= -width && stride <= width) ? stride : 0;
}

/* The mean gap of addresses that only rise, as the starts of a sparse matrix's rows do; else 0. */
static int64_t rising_gap(const struct wave *wave, int64_t width) {
    for (uint32_t i = 0; i + 1 < wave->count; i++)
        if (gap(wave, i) < 0)
            return 0;
    uint32_t last = wave->count - 1;
    int64_t span = (int64_t)(wave->addresses[last] - wave->addresses[0]);
    return wave->count < MIN_RISING
               ? 0
               : (span / (wave->lanes[last] - wave->lanes[0]) + width - 1) / width * width;
}

/* Runs of bytes with no holes cost more than they need if they start badly, or are too short. */
static void describe_runs(const struct wave *wave, const struct rules *rules, struct wave_cost *cost) {
    cost->pattern = CONTIGUOUS;
    if (rules->kind == RULE_BANKS || cost->transactions <= cost->fewest)
        return;
    uint64_t boundary = rules->kind == RULE_SEGMENTS ? rules->segment_bytes : rules->width * rules->lanes;
    uint64_t longest = 0, misalignment = 0, start = wave->sorted[0];
    for (uint32_t i = 0; i < wave->count; i++) {
        uint64_t end = wave->sorted[i] + rules->width;
        if (i + 1 < wave->count && wave->sorted[i + 1] <= end)
            continue;
        if (end - start > longest || (end - start == longest && !misalignment)) {
            longest = end - start;
            misalignment = start % boundary;
        }
        start = i + 1 < wave->count ? wave->sorted[i + 1] : 0;
    }
    bool is_short = longest < cost->used_bytes && longest < boundary;
    if (misalignment && !is_short)
        cost->pattern = MISALIGNED;
    cost->pattern_bytes = (int64_t)(cost->pattern == MISALIGNED ? misalignment : longest);
}

void find_pattern(const struct wave *wave, const struct rules *rules, struct wave_cost *cost) {
    uint64_t span = wave->sorted[wave->count - 1] - wave->sorted[0];
    int64_t usual = 0, width = rules->width;
    bool fills_transactions = rules->width <= WIDEST_WORD && cost->used_bytes == cost->moved_bytes;
    bool is_dense = span + rules->width == cost->used_bytes || fills_transactions;
    bool is_regular = span && !is_dense && usual_gap(wave, &usual);
    int64_t across = span && !is_dense ? stride_across_idle_lanes(wave, width) : 0;
    bool is_in_order = across && across >= -width && across <= width;
    if (wave->count == 1) {
        cost->pattern = ONE_LANE;
    } else if (across) {
        cost->pattern = is_in_order ? CONTIGUOUS : STRIDE;
        cost->pattern_bytes = is_in_order ? 0 : across;
    } else if (!span || (is_regular && !usual && 4 * cost->used_bytes <= wave->count * rules->width)) {
        cost->pattern = BROADCAST;
    } else if (is_dense || (is_regular && usual && usual >= -width && usual <= width)) {
        describe_runs(wave, rules, cost);
    } else if (is_regular && usual) {
        cost->pattern = STRIDE;
        cost->pattern_bytes = usual;
    } else {
        cost->pattern_bytes = rising_gap(wave, width);
        cost->pattern = cost->pattern_bytes ? UNEVEN : SCATTERED;
    }
    /* No layout would serve these better. */
    if ((cost->pattern <= BROADCAST || is_in_order) && rules->kind != RULE_BANKS)
        cost->fewest = cost->transactions;
}
