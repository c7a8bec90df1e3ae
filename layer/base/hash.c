#include "base/hash.h"

#include <string.h>

static const uint64_t PRIME_1 = 0x9E3779B185EBCA87;
static const uint64_t PRIME_2 = 0xC2B2AE3D27D4EB4F;
static const uint64_t PRIME_3 = 0x165667B19E3779F9;
static const uint64_t PRIME_4 = 0x85EBCA77C2B2AE63;
static const uint64_t PRIME_5 = 0x27D4EB2F165667C5;

static uint64_t rotate(uint64_t value, unsigned bits) {
    return value << bits | value >> (64 - bits);
}

static uint64_t load(const uint8_t *from, size_t size) {
    uint64_t value = 0;
    memcpy(&value, from, size);
    return value;
}

static uint64_t absorb(uint64_t lane, uint64_t input) {
    return rotate(lane + input * PRIME_2, 31) * PRIME_1;
}

static void absorb_stripes(struct hash *hash, const uint8_t *from, size_t count) {
    uint64_t a = hash->lanes[0], b = hash->lanes[1], c = hash->lanes[2], d = hash->lanes[3];
    for (; count; count--, from += HASH_STRIPE_BYTES) {
        a = absorb(a, load(from, 8));
        b = absorb(b, load(from + 8, 8));
        c = absorb(c, load(from + 16, 8));
        d = absorb(d, load(from + 24, 8));
    }
    memcpy(hash->lanes, (uint64_t[]){a, b, c, d}, sizeof hash->lanes);
}

void hash_begin(struct hash *hash) {
    *hash = (struct hash){.lanes = {PRIME_1 + PRIME_2, PRIME_2, 0, 0 - PRIME_1}};
}

void hash_add(struct hash *hash, const void *data, size_t size) {
    const uint8_t *from = data;
    size_t kept = hash->size % HASH_STRIPE_BYTES;
    if (!size)
        return;
    hash->size += size;
    if (kept && kept + size >= HASH_STRIPE_BYTES) {
        size_t missing = HASH_STRIPE_BYTES - kept;
        memcpy(hash->rest + kept, from, missing);
        absorb_stripes(hash, hash->rest, 1);
        from += missing;
        size -= missing;
        kept = 0;
    }
    size_t rest = size % HASH_STRIPE_BYTES;
    absorb_stripes(hash, from, size / HASH_STRIPE_BYTES);
    memcpy(hash->rest + kept, from + size - rest, rest);
}

static uint64_t merge_lanes(const uint64_t lanes[4]) {
    uint64_t sum = rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) + rotate(lanes[3], 18);
    for (size_t index = 0; index < 4; index++)
        sum = (sum ^ absorb(0, lanes[index])) * PRIME_1 + PRIME_4;
    return sum;
}

uint64_t hash_end(const struct hash *hash) {
    uint64_t sum = (hash->size >= HASH_STRIPE_BYTES ? merge_lanes(hash->lanes) : PRIME_5) + hash->size;
    const uint8_t *from = hash->rest;
    const uint8_t *end = from + hash->size % HASH_STRIPE_BYTES;
    for (; end - from >= 8; from += 8)
        sum = rotate(sum ^ absorb(0, load(from, 8)), 27) * PRIME_1 + PRIME_4;
    for (; end - from >= 4; from += 4)
        sum = rotate(sum ^ load(from, 4) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    for (; from < end; from++)
        sum = rotate(sum ^ *from * PRIME_5, 11) * PRIME_1;
    sum = (sum ^ sum >> 33) * PRIME_2;
    sum = (sum ^ sum >> 29) * PRIME_3;
    return sum ^ sum >> 32;
}

uint64_t hash_of(const void *data, size_t size) {
    struct hash hash;
    hash_begin(&hash);
    hash_add(&hash, data, size);
    return hash_end(&hash);
}
