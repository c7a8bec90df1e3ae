/* Cuts the sampled slices into waves, and waves into the parts that are served together. */
#include <stdbool.h>
#include <stddef.h>

#include "bits.h"
#include "wave.h"

enum { WIDEST_ACCESS = 1 << 16 };

/* Leaves room to add a width to any address. */
static const uint64_t ADDRESS_MASK = UINT64_MAX >> 2;

static bool is_power_up_to(uint32_t value, uint32_t most) {
    return value && value <= most && !(value & (value - 1));
}

static bool make_sense(const struct rules *rules) {
    bool takes_any_width = rules->kind == RULE_SEGMENTS || rules->kind >= RULE_PATTERN;
    return rules->kind <= RULE_BRANCH && rules->width >= 1 &&
           rules->width <= (takes_any_width ? WIDEST_ACCESS : WIDEST_WORD) &&
           is_power_up_to(rules->wave_size, SLICE_LANES) && is_power_up_to(rules->lanes, rules->wave_size) &&
           is_power_up_to(rules->segment_bytes, WIDEST_ACCESS) && is_power_up_to(rules->banks, MAX_BANKS) &&
           is_power_up_to(rules->bank_words, WIDEST_WORD);
}

static const uint64_t *row_addresses(const struct sample *sample, int64_t row) {
    if (row < 0 || row >= sample->rows)
        return NULL;
    int64_t start = sample->offsets[row], end = sample->offsets[row + 1];
    bool is_whole = start >= 0 && end > start && end <= sample->address_count &&
                    end - start == count_bits(sample->lanes[row]);
    return is_whole ? sample->addresses + start : NULL;
}

static void order(uint64_t *low, uint64_t *high) {
    uint64_t left = *low, right = *high;
    *low = left < right ? left : right;
    *high = left < right ? right : left;
}

/* Lanes are mostly in order already. The rest go through a bitonic network, which has no branch to miss. */
static void sort_into(uint64_t *sorted, const uint64_t *values, uint32_t count) {
    bool is_sorted = true;
    for (uint32_t i = 0; i < count; i++) {
        sorted[i] = values[i];
        is_sorted &= !i || values[i - 1] <= values[i];
    }
    if (is_sorted)
        return;
    uint32_t padded = count;
    while (padded & (padded - 1))
        sorted[padded++] = UINT64_MAX;
    for (uint32_t run = 1; run < padded; run *= 2) {
        for (uint32_t distance = run; distance; distance /= 2) {
            uint32_t flip = distance == run ? 2 * run - 1 : distance;
            for (uint32_t pair = 0; pair < padded / 2; pair++) {
                uint32_t low = pair + (pair & -distance);
                order(&sorted[low], &sorted[low ^ flip]);
            }
        }
    }
}

static void evaluate_parts(const struct wave *wave, const struct rules *rules, struct wave_cost *cost) {
    uint64_t sorted[SLICE_LANES];
    for (uint32_t first = 0, end = 0; first < wave->count; first = end) {
        while (end < wave->count && (uint32_t)(wave->lanes[end] ^ wave->lanes[first]) < rules->lanes)
            end++;
        struct part part = {end - first, cost->used_bytes, wave->lanes + first, wave->addresses + first,
                            wave->sorted};
        if (part.count < wave->count) {
            sort_into(sorted, part.addresses, part.count);
            part.sorted = sorted;
            part.used_bytes = count_units(sorted, part.count, rules->width, 0);
        }
        if (rules->kind == RULE_BANKS)
            add_bank_cycles(&part, rules, cost);
        else
            add_transactions(&part, rules, cost);
    }
}

static void evaluate_wave(struct wave *wave, const struct rules *rules, struct wave_cost *cost) {
    sort_into(wave->sorted, wave->addresses, wave->count);
    cost->used_bytes = count_units(wave->sorted, wave->count, rules->width, 0);
    if (rules->kind < RULE_PATTERN) {
        evaluate_parts(wave, rules, cost);
    } else {
        cost->transactions = rules->kind == RULE_BRANCH ? count_units(wave->sorted, wave->count, 1, 0) : 1;
        cost->fewest = 1;
    }
    if (rules->kind != RULE_BRANCH)
        find_pattern(wave, rules, cost);
}

int64_t clprof_evaluate(const struct sample *sample, const int64_t *rows, int64_t count,
                        const struct rules *rules, struct wave_cost *costs) {
    if (!make_sense(rules))
        return -1;
    struct wave_cost *cost = costs;
    struct wave wave = {0};
    for (int64_t i = 0; i < count; i++) {
        const uint64_t *next = row_addresses(sample, rows[i]);
        for (uint32_t first = 0; next && first < SLICE_LANES; first += rules->wave_size) {
            uint64_t lanes = sample->lanes[rows[i]] >> first & UINT64_MAX >> (SLICE_LANES - rules->wave_size);
            for (wave.count = 0; lanes; lanes &= lanes - 1, wave.count++) {
                wave.lanes[wave.count] = (uint8_t)__builtin_ctzll(lanes);
                wave.addresses[wave.count] = (*next++ + (uint64_t)rules->shift) & ADDRESS_MASK;
            }
            if (wave.count) {
                *cost = (struct wave_cost){.row = rows[i], .first_lane = first, .lanes = wave.count};
                evaluate_wave(&wave, rules, cost++);
            }
        }
    }
    return cost - costs;
}

uint64_t clprof_signature(const struct sample *sample, const int64_t *rows, int64_t count) {
    const uint64_t *origin = NULL;
    uint64_t hash = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t *addresses = row_addresses(sample, rows[i]);
        if (!addresses)
            continue;
        origin = origin ? origin : addresses;
        hash = mix(mix(hash, sample->lanes[rows[i]]), sample->steps[rows[i]]);
        for (uint32_t lane = 0, lanes = count_bits(sample->lanes[rows[i]]); lane < lanes; lane++)
            hash = mix(hash, addresses[lane] - *origin);
    }
    return hash;
}
