/* XXH64 with seed 0, over data that may come in pieces. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HASH_STRIPE_BYTES = 32 };

struct hash {
    uint64_t lanes[4];
    uint64_t size;
    uint8_t rest[HASH_STRIPE_BYTES];
};

void hash_begin(struct hash *hash);
void hash_add(struct hash *hash, const void *data, size_t size);
uint64_t hash_end(const struct hash *hash);
uint64_t hash_of(const void *data, size_t size);
