/* The specialisation constants of a SPIR-V program. A build uses the last value that each was given. */
#pragma once

#include "track/objects.h"

/* `program` may be NULL. */
void constants_set(struct object *program, cl_uint id, const void *value, size_t size);
/* 0 if it has none. The order in which they were set does not matter. */
uint64_t constants_hash(const struct program *program);
/* Writes the rows of `build_constants` for its latest build. */
void constants_record(const struct program *program);
void constants_free(struct program *program);
