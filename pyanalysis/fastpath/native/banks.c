/* Local memory: the cycles that its banks take to serve some lanes. */
#include <stdbool.h>

#include "wave.h"

static uint32_t busiest_bank(const struct part *part, const struct rules *rules) {
    uint32_t row_shift = (uint32_t)__builtin_ctz(rules->banks * rules->bank_words), most = 0;
    uint16_t cycles[MAX_BANKS] = {0};
    uint64_t next_row[MAX_BANKS] = {0};
    for (uint32_t i = 0; i < part->count; i++) {
        uint64_t last = (part->sorted[i] + rules->width - 1) / WORD_BYTES;
        for (uint64_t word = part->sorted[i] / WORD_BYTES; word <= last; word++) {
            uint64_t bank = word & (rules->banks - 1), row = word >> row_shift;
            if (rules->sharing == SHARE_ALL && row < next_row[bank])
                continue;
            next_row[bank] = row + 1;
            if (++cycles[bank] > most)
                most = cycles[bank];
        }
    }
    return most;
}

/* Each cycle serves every lane on one word, and one lane from each other bank. The hardware does not say
 * which word it picks; this takes the one that most lanes want. */
static uint32_t cycles_with_one_broadcast(const struct part *part, const struct rules *rules) {
    bool served[SLICE_LANES] = {false};
    uint32_t cycles = 0;
    for (uint32_t waiting = part->count; waiting; cycles++) {
        uint64_t chosen = 0, current = UINT64_MAX;
        for (uint32_t i = 0, run = 0, longest = 0; i < part->count; i++) {
            if (served[i])
                continue;
            run = part->sorted[i] / WORD_BYTES == current ? run + 1 : 1;
            current = part->sorted[i] / WORD_BYTES;
            if (run > longest) {
                longest = run;
                chosen = current;
            }
        }
        uint64_t busy = (uint64_t)1 << (chosen & (rules->banks - 1));
        for (uint32_t i = 0; i < part->count; i++) {
            uint64_t word = part->sorted[i] / WORD_BYTES, bank = (uint64_t)1 << (word & (rules->banks - 1));
            if (!served[i] && (word == chosen || !(busy & bank))) {
                served[i] = true;
                busy |= bank;
                waiting--;
            }
        }
    }
    return cycles;
}

void add_bank_cycles(const struct part *part, const struct rules *rules, struct wave_cost *cost) {
    uint32_t cycles =
        rules->sharing == SHARE_ONE_WORD ? cycles_with_one_broadcast(part, rules) : busiest_bank(part, rules);
    cost->transactions += cycles;
    cost->fewest++;
}
