#include "base/hash.h"

#include <string.h>

enum { STRIPE_BYTES = 32 };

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

static uint64_t hash_stripes(const uint8_t *from, size_t count) {
    uint64_t a = PRIME_1 + PRIME_2, b = PRIME_2, c = 0, d = 0 - PRIME_1;
    for (; count; count--, from += STRIPE_BYTES) {
        a = absorb(a, load(from, 8));
        b = absorb(b, load(from + 8, 8));
        c = absorb(c, load(from + 16, 8));
        d = absorb(d, load(from + 24, 8));
    }
    uint64_t lanes[] = {a, b, c, d}, sum = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18);
    for (size_t index = 0; index < 4; index++)
        sum = (sum ^ absorb(0, lanes[index])) * PRIME_1 + PRIME_4;
    return sum;
}

uint64_t hash_of(const void *data, size_t size) {
    uint64_t sum = (size >= STRIPE_BYTES ? hash_stripes(data, size / STRIPE_BYTES) : PRIME_5) + size;
    const uint8_t *end = (const uint8_t *)data + size;
    const uint8_t *from = end - size % STRIPE_BYTES;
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

uint64_t hash_chain(uint64_t sum, const char *text) {
    uint64_t parts[] = {sum, text ? hash_of(text, strlen(text)) : 0};
    return hash_of(parts, sizeof parts);
}
