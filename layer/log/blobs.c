#include "log/blobs.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/options.h"
#include "log/quota.h"

struct blob_name blob_name_of(const void *data, size_t size) {
    struct blob_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "-%zu", hash_of(data, size), size);
    return name;
}

bool blob_path(const struct blob_name *name, char path[PATH_MAX]) {
    return path_format(path, "%s/blobs/%s", options.output, name->text);
}

bool blob_exists(const struct blob_name *name) {
    char path[PATH_MAX];
    return blob_path(name, path) && access(path, F_OK) == 0;
}

bool blob_write(const void *data, size_t size, const struct blob_name *name) {
    char path[PATH_MAX];
    if (!quota_admit(size)) {
        errno = BLOB_OVER_MAX_SIZE;
        return false;
    }
    return blob_path(name, path) && file_create(path, data, size);
}

bool blob_store(const void *data, size_t size, struct blob_name *name) {
    *name = blob_name_of(data, size);
    return blob_exists(name) || blob_write(data, size, name);
}
