/* The loops that run over every address record. library.py gives this file to cffi, less its directives. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(default)

enum { SLICE_LANES = 64, NO_REGION = 0xFFF, SITE_BITS = 20 };

/* As instrument/runtime.cl writes it. */
struct record {
    uint32_t address_low, address_high;
    uint32_t site_and_region;
    uint32_t step, group, item;
};

struct request {
    uint64_t lanes;
    uint32_t site, group, slice, step;
};

/* Gives the number of requests, or -1 without memory. Both outputs need room for `count`. */
int64_t clprof_group_records(const struct record *records, uint32_t count, struct request *requests,
                             uint32_t *request_of);

/* Puts each record's address at its lane's place, from `starts[request]`, and notes the first lane's region.
 */
void clprof_place_records(const struct record *records, uint32_t count, const struct request *requests,
                          const uint32_t *request_of, const int64_t *starts, const uint64_t *bases,
                          uint32_t base_count, uint64_t *addresses, uint32_t *regions);

/* Bytes read, written, and either, among the bits from `first` to `end` of a bitmap of `pairs` word pairs. */
void clprof_count_marks(const uint32_t *words, int64_t pairs, int64_t first, int64_t end, int64_t *counts);

/* Columns of `accesses`. They come from a file, so a row whose parts disagree is skipped. */
struct sample {
    const uint64_t *lanes;
    const uint32_t *steps;
    const int64_t *offsets;
    const uint64_t *addresses;
    int64_t rows, address_count;
};

enum rule_kind { RULE_SEGMENTS, RULE_IN_ORDER, RULE_SHRINKING, RULE_BANKS, RULE_PATTERN, RULE_BRANCH };
enum sharing { SHARE_NONE, SHARE_ONE_WORD, SHARE_ALL };
enum pattern { ONE_LANE, BROADCAST, CONTIGUOUS, MISALIGNED, STRIDE, UNEVEN, SCATTERED };

/* Sizes but `width` are powers of two. */
struct rules {
    int64_t shift; /* Added to each address. */
    uint32_t kind, width, wave_size;
    uint32_t lanes; /* Served together. */
    uint32_t segment_bytes;
    uint32_t banks, bank_words, sharing;
};

/* One wave's request. For banks a transaction is a cycle, and for a branch a way that some lane took. */
struct wave_cost {
    int64_t row, pattern_bytes;
    uint32_t first_lane, lanes, pattern;
    uint32_t transactions, fewest;
    uint32_t used_bytes, moved_bytes;
    uint32_t unused;
};

/* Gives the number of costs, at most SLICE_LANES / wave_size for each row; -1 if the rules make no sense.
 */
int64_t clprof_evaluate(const struct sample *sample, const int64_t *rows, int64_t count,
                        const struct rules *rules, struct wave_cost *costs);

/* Equal for two sites that the same lanes execute together, always the same distance apart. */
uint64_t clprof_signature(const struct sample *sample, const int64_t *rows, int64_t count);

#pragma GCC visibility pop
