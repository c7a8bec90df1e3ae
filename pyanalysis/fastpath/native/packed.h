/* Steps through a call's MessagePack arguments. They come from a file, so nothing is read past their end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TAG_NONE, TAG_OBJECT, TAG_EVENT };

struct packed {
    const uint8_t *at, *end;
};

/* An unsigned number, or an id with its tag. Any other value reads as 0. */
struct value {
    uint64_t number;
    unsigned tag;
};

static inline uint64_t take_big_endian(struct packed *packed, size_t bytes) {
    uint64_t number = 0;
    for (; bytes && packed->at < packed->end; bytes--)
        number = number << 8 | *packed->at++;
    return number;
}

static inline void skip_bytes(struct packed *packed, uint64_t bytes) {
    packed->at = bytes < (uint64_t)(packed->end - packed->at) ? packed->at + bytes : packed->end;
}

/* Reads one head, and adds to `remaining` the values that an array or a map holds. */
static inline __attribute__((always_inline)) struct value take_head(struct packed *packed,
                                                                    uint64_t *remaining) {
    unsigned head = (unsigned)take_big_endian(packed, 1);
    if (head < 0x80)
        return (struct value){head, TAG_NONE};
    if (head == 0xD4 && packed->end - packed->at >= 2) {
        packed->at += 2;
        return (struct value){packed->at[-1], packed->at[-2]};
    }
    if (head >= 0xD4 && head <= 0xD7) {
        unsigned tag = (unsigned)take_big_endian(packed, 1);
        return (struct value){take_big_endian(packed, 1U << (head - 0xD4)), tag};
    }
    if (head >= 0xCC && head <= 0xD3)
        return (struct value){take_big_endian(packed, 1U << (head & 3)), TAG_NONE};
    if (head < 0xA0)
        *remaining += head < 0x90 ? 2 * (head & 15) : head & 15;
    else if (head == 0xDC)
        *remaining += take_big_endian(packed, 2);
    else if (head >= 0xC4 && head <= 0xC6)
        skip_bytes(packed, take_big_endian(packed, 1U << (head - 0xC4)));
    return (struct value){0, TAG_NONE};
}

/* The value after the next `skipped` ones. */
static inline __attribute__((always_inline)) struct value take_after(struct packed *packed,
                                                                     uint64_t skipped) {
    for (; skipped && packed->at < packed->end; skipped--)
        take_head(packed, &skipped);
    return take_head(packed, &skipped);
}

/* False only if the last value is certainly no id with that tag. */
static inline bool may_end_with(struct packed packed, unsigned tag) {
    for (unsigned step = 0; step < 4 && packed.end - packed.at >= 2 + (1 << step); step++) {
        const uint8_t *head = packed.end - 2 - (1 << step);
        if (head[0] == 0xD4 + step && head[1] == tag)
            return true;
    }
    return false;
}
