/* Global memory: the transactions that serve some lanes. memory_model.py describes the rules. */
#include <stdbool.h>

#include "wave.h"

enum { SMALLEST_TRANSACTION = 32, LARGEST_TRANSACTION = 128, HALF_WAVE = 16 };

uint32_t count_units(const uint64_t *sorted, uint32_t count, uint32_t width, uint32_t shift) {
    uint64_t units = 0, next = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t first = sorted[i] >> shift, end = ((sorted[i] + width - 1) >> shift) + 1;
        units += end - (first > next ? first : next);
        next = end;
    }
    return (uint32_t)units;
}

static uint32_t divide_up(uint32_t value, uint32_t step) {
    return (value + step - 1) / step;
}

static void add_segments(const struct part *part, const struct rules *rules, struct wave_cost *cost) {
    uint32_t shift = (uint32_t)__builtin_ctz(rules->segment_bytes);
    uint32_t segments = count_units(part->sorted, part->count, rules->width, shift);
    cost->transactions += segments;
    cost->moved_bytes += segments << shift;
    cost->fewest += divide_up(part->used_bytes, rules->segment_bytes);
}

static void add_in_order(const struct part *part, const struct rules *rules, struct wave_cost *cost) {
    uint32_t width = rules->width, block = width * HALF_WAVE, best = divide_up(block, LARGEST_TRANSACTION);
    uint64_t start = part->addresses[0] - (uint64_t)(part->lanes[0] % HALF_WAVE) * width;
    bool in_order = (width == 4 || width == 8 || width == 16) && start % block == 0;
    for (uint32_t i = 1; in_order && i < part->count; i++)
        in_order = part->addresses[i] == start + (uint64_t)(part->lanes[i] % HALF_WAVE) * width;
    uint32_t transactions = in_order ? best : part->count;
    cost->transactions += transactions;
    cost->moved_bytes += in_order ? block : part->count * SMALLEST_TRANSACTION;
    cost->fewest += best < transactions ? best : transactions;
}

static uint32_t shrunk(uint64_t first, uint64_t last, uint32_t size) {
    while (size > SMALLEST_TRANSACTION && first / (size / 2) == last / (size / 2))
        size /= 2;
    return size;
}

static void add_shrinking(const struct part *part, const struct rules *rules, struct wave_cost *cost) {
    uint32_t size = rules->width == 1 ? 32 : rules->width == 2 ? 64 : LARGEST_TRANSACTION;
    uint64_t first = part->sorted[0], last = first;
    for (uint32_t i = 0; i < part->count; i++) {
        /* A word that is not aligned may lie in two segments. */
        uint64_t ends[] = {part->sorted[i], part->sorted[i] + rules->width - 1};
        for (int edge = 0; edge < 2; edge++) {
            if (ends[edge] / size > first / size) {
                cost->transactions++;
                cost->moved_bytes += shrunk(first, edge ? first | (size - 1) : last, size);
                first = edge ? ends[edge] / size * size : ends[edge];
            }
            last = ends[edge] > last ? ends[edge] : last;
        }
    }
    cost->transactions++;
    cost->moved_bytes += shrunk(first, last, size);
    cost->fewest += divide_up(part->used_bytes, size);
}

void add_transactions(const struct part *part, const struct rules *rules, struct wave_cost *cost) {
    if (rules->kind == RULE_IN_ORDER)
        add_in_order(part, rules, cost);
    else if (rules->kind == RULE_SHRINKING)
        add_shrinking(part, rules, cost);
    else
        add_segments(part, rules, cost);
}
