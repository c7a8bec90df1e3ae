/* Side files, named by their content so that each is stored once. Any thread may use these.
 * A failure returns false with errno set, and leaves no file behind. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "log/hash.h"

struct blob_name {
    char text[40];
};

struct blob_name blob_name_of(uint64_t hash, uint64_t size);
bool blob_path(const struct blob_name *name, char path[PATH_MAX]);
bool blob_exists(const struct blob_name *name);

/* Hashes first, and writes only what the trace does not hold yet. On failure the name is empty. */
bool blob_store(const void *data, size_t size, struct blob_name *name);

/* For a caller that has the name already. */
bool blob_write(const void *data, size_t size, const struct blob_name *name);

/* For content that comes in pieces. After blob_begin has succeeded, end with blob_finish or blob_abandon. */
struct blob_stream {
    int descriptor;
    struct hash hash;
    char path[PATH_MAX];
};

bool blob_begin(struct blob_stream *stream);
bool blob_add(struct blob_stream *stream, const void *data, size_t size);
bool blob_finish(struct blob_stream *stream, struct blob_name *name);
void blob_abandon(struct blob_stream *stream);
