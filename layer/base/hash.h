/* XXH64 with seed 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_of(const void *data, size_t size);
/* Combines a hash with a text, which may be NULL. Kernel ids in released traces depend on this formula. */
uint64_t hash_chain(uint64_t sum, const char *text);
