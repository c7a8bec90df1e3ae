/* From the device's records, in the order that they happened to be written, to requests. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "analysis.h"
#include "bits.h"

/* Slots and links hold an index plus one, so that zeroed memory is empty. */
struct grouping {
    struct request *requests;
    uint32_t count;
    uint32_t *slots;
    uint64_t slot_mask; /* Of the slots in use. */
    uint64_t mask;      /* Of all that the tables have room for. */
    /* For a lane that comes twice with one key, as in a loop that is entered by a jump: its nth time is
     * taken to be the others' nth. */
    uint32_t *repeats;
    struct latest {
        uint64_t key;
        uint32_t request;
    } * latest;
};

static bool same_key(const struct request *left, const struct request *right) {
    return left->site == right->site && left->step == right->step && left->group == right->group &&
           left->slice == right->slice;
}

static uint32_t add_request(struct grouping *grouping, const struct request *key) {
    grouping->requests[grouping->count] = *key;
    return ++grouping->count;
}

static uint32_t *slot_of(const struct grouping *grouping, const struct request *key) {
    uint64_t hash =
        mix(mix(0, (uint64_t)key->site << 32 | key->step), (uint64_t)key->group << 32 | key->slice);
    for (;; hash++) {
        uint32_t *slot = &grouping->slots[hash & grouping->slot_mask];
        if (!*slot || same_key(&grouping->requests[*slot - 1], key))
            return slot;
    }
}

/* Requests are usually far fewer than records, and a small table stays in the cache. */
static void grow(struct grouping *grouping) {
    grouping->slot_mask = grouping->slot_mask * 2 + 1;
    memset(grouping->slots, 0, (grouping->slot_mask + 1) * sizeof *grouping->slots);
    for (uint32_t i = 0; i < grouping->count; i++) {
        uint32_t *slot = slot_of(grouping, &grouping->requests[i]);
        if (!*slot)
            *slot = i + 1;
    }
}

static uint32_t first_request(struct grouping *grouping, const struct request *key) {
    if (grouping->count >= grouping->slot_mask / 4 && grouping->slot_mask < grouping->mask)
        grow(grouping);
    uint32_t *slot = slot_of(grouping, key);
    if (!*slot)
        *slot = add_request(grouping, key);
    return *slot - 1;
}

static uint32_t next_request(struct grouping *grouping, const struct request *key, uint32_t first,
                             uint32_t lane) {
    uint64_t wanted = (uint64_t)first * SLICE_LANES + lane + 1, hash = mix(0, wanted);
    struct latest *latest = &grouping->latest[hash & grouping->mask];
    while (latest->key && latest->key != wanted)
        latest = &grouping->latest[++hash & grouping->mask];
    uint32_t *link = &grouping->repeats[latest->key ? latest->request : first];
    if (!*link)
        *link = add_request(grouping, key);
    *latest = (struct latest){wanted, *link - 1};
    return latest->request;
}

int64_t clprof_group_records(const struct record *records, uint32_t count, struct request *requests,
                             uint32_t *request_of) {
    uint64_t size = 2;
    while (size < (uint64_t)count + count / 2 + 1)
        size *= 2;
    struct grouping grouping = {.requests = requests, .mask = size - 1};
    grouping.slots = calloc(size, sizeof *grouping.slots);
    grouping.repeats = calloc(size, sizeof *grouping.repeats);
    grouping.latest = calloc(size, sizeof *grouping.latest);
    bool has_memory = grouping.slots && grouping.repeats && grouping.latest;
    for (uint32_t i = 0; has_memory && i < count; i++) {
        const struct record *record = &records[i];
        struct request key = {.site = record->site_and_region % (1U << SITE_BITS),
                              .group = record->group,
                              .slice = record->item / SLICE_LANES,
                              .step = record->step};
        uint32_t lane = record->item % SLICE_LANES, index = first_request(&grouping, &key);
        if (requests[index].lanes >> lane & 1)
            index = next_request(&grouping, &key, index, lane);
        requests[index].lanes |= (uint64_t)1 << lane;
        request_of[i] = index;
    }
    free(grouping.slots);
    free(grouping.repeats);
    free(grouping.latest);
    return has_memory ? (int64_t)grouping.count : -1;
}

void clprof_place_records(const struct record *records, uint32_t count, const struct request *requests,
                          const uint32_t *request_of, const int64_t *starts, const uint64_t *bases,
                          uint32_t base_count, uint64_t *addresses, uint32_t *regions) {
    for (uint32_t i = 0; i < count; i++) {
        const struct record *record = &records[i];
        uint32_t index = request_of[i], region = record->site_and_region >> SITE_BITS;
        uint64_t earlier = requests[index].lanes & (((uint64_t)1 << record->item % SLICE_LANES) - 1);
        uint64_t address = (uint64_t)record->address_high << 32 | record->address_low;
        addresses[starts[index] + count_bits(earlier)] = address + (region < base_count ? bases[region] : 0);
        if (!earlier)
            regions[index] = region < base_count ? region : NO_REGION;
    }
}

void clprof_count_marks(const uint32_t *words, int64_t pairs, int64_t first, int64_t end, int64_t *counts) {
    int64_t read = 0, written = 0, either = 0;
    for (int64_t pair = first > 0 ? first / 32 : 0; pair < pairs && pair * 32 < end; pair++) {
        uint32_t mask = UINT32_MAX;
        if (pair * 32 < first)
            mask <<= first % 32;
        if (end - pair * 32 < 32)
            mask &= (1U << end % 32) - 1;
        uint32_t reads = words[2 * pair] & mask, writes = words[2 * pair + 1] & mask;
        /* Most kernels take runs of bytes whole. */
        if ((reads == 0 || reads == UINT32_MAX) && (writes == 0 || writes == UINT32_MAX)) {
            read += reads & 32;
            written += writes & 32;
            either += (reads | writes) & 32;
        } else {
            read += count_bits(reads);
            written += count_bits(writes);
            either += count_bits(reads | writes);
        }
    }
    counts[0] = read;
    counts[1] = written;
    counts[2] = either;
}
