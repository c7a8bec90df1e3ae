/* Content-addressed files, so that equal data is stored once. Any thread may use these.
 * A failure returns false with errno set, and leaves no file behind. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <stdbool.h>

#include "base/hash.h"

/* The errno of a blob that would take the trace past --max-size. */
#define BLOB_OVER_MAX_SIZE EDQUOT

struct blob_name {
    char text[40];
};

struct blob_name blob_name_of(const void *data, size_t size);
bool blob_path(const struct blob_name *name, char path[PATH_MAX]);
bool blob_exists(const struct blob_name *name);

/* Hashes first, and writes only what the trace does not hold yet. The name is set even on failure. */
bool blob_store(const void *data, size_t size, struct blob_name *name);

/* Writes a blob whose name the caller has computed. */
bool blob_write(const void *data, size_t size, const struct blob_name *name);
