/* How a wave's addresses lie, in the words that a programmer would use. */
#include <stdbool.h>

#include "wave.h"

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

/* Runs of bytes with no holes cost more than they need if they start badly, or are too short. */
static void describe_runs(const struct wave *wave, const struct rules *rules, struct verdict *verdict) {
    verdict->pattern = CONTIGUOUS;
    if (rules->judge == JUDGE_BANKS || verdict->transactions <= verdict->fewest)
        return;
    uint64_t boundary = rules->judge == JUDGE_SEGMENTS ? rules->segment_bytes : rules->width * rules->lanes;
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
    bool is_short = longest < verdict->used_bytes && longest < boundary;
    if (misalignment && !is_short)
        verdict->pattern = MISALIGNED;
    verdict->pattern_bytes = (int64_t)(verdict->pattern == MISALIGNED ? misalignment : longest);
}

void find_pattern(const struct wave *wave, const struct rules *rules, struct verdict *verdict) {
    uint64_t span = wave->sorted[wave->count - 1] - wave->sorted[0];
    int64_t usual = 0, width = rules->width;
    bool fills_transactions = rules->width <= WIDEST_WORD && verdict->used_bytes == verdict->moved_bytes;
    bool is_dense = span + rules->width == verdict->used_bytes || fills_transactions;
    bool is_regular = span && !is_dense && usual_gap(wave, &usual);
    if (wave->count == 1) {
        verdict->pattern = ONE_LANE;
    } else if (!span || (is_regular && !usual && 4 * verdict->used_bytes <= wave->count * rules->width)) {
        verdict->pattern = BROADCAST;
    } else if (is_dense || (is_regular && usual && usual >= -width && usual <= width)) {
        describe_runs(wave, rules, verdict);
    } else {
        verdict->pattern = is_regular && usual ? STRIDE : SCATTERED;
        verdict->pattern_bytes = is_regular ? usual : 0;
    }
    /* No layout would serve these better. */
    if (verdict->pattern <= BROADCAST && rules->judge != JUDGE_BANKS)
        verdict->fewest = verdict->transactions;
}
