/* One wave's request, and what can be said of it. */
#pragma once

#include "analysis.h"

enum { WORD_BYTES = 4, WIDEST_WORD = 16, MAX_BANKS = 64 };

struct wave {
    uint32_t count;
    uint8_t lanes[SLICE_LANES]; /* Rising, from the wave's first. */
    uint64_t addresses[SLICE_LANES];
    uint64_t sorted[SLICE_LANES];
};

/* Some of a wave's active lanes, in a row. */
struct part {
    uint32_t count, used_bytes;
    const uint8_t *lanes;
    const uint64_t *addresses;
    const uint64_t *sorted;
};

/* Units of 2^`shift` bytes that ranges of `width` bytes touch. */
uint32_t count_units(const uint64_t *sorted, uint32_t count, uint32_t width, uint32_t shift);

/* These add to `transactions`, `fewest` and `moved_bytes`. */
void add_transactions(const struct part *part, const struct rules *rules, struct wave_cost *cost);
void add_bank_cycles(const struct part *part, const struct rules *rules, struct wave_cost *cost);

/* Needs the rest of `cost`. */
void find_pattern(const struct wave *wave, const struct rules *rules, struct wave_cost *cost);
