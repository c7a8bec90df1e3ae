#include "log/blobs.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "log/files.h"
#include "log/options.h"

struct blob_name blob_name_of(uint64_t hash, uint64_t size) {
    struct blob_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "-%" PRIu64, hash, size);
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
    return blob_path(name, path) && file_create(path, data, size);
}

bool blob_store(const void *data, size_t size, struct blob_name *name) {
    *name = blob_name_of(hash_of(data, size), size);
    if (blob_exists(name) || blob_write(data, size, name))
        return true;
    *name = (struct blob_name){""};
    return false;
}

bool blob_begin(struct blob_stream *stream) {
    char folder[PATH_MAX];
    hash_begin(&stream->hash);
    stream->descriptor =
        blob_path(&(struct blob_name){""}, folder) ? file_open_draft(folder, stream->path) : -1;
    return stream->descriptor >= 0;
}

bool blob_add(struct blob_stream *stream, const void *data, size_t size) {
    size_t offset = stream->hash.size;
    hash_add(&stream->hash, data, size);
    return file_write_at(stream->descriptor, data, size, offset);
}

bool blob_finish(struct blob_stream *stream, struct blob_name *name) {
    char path[PATH_MAX];
    *name = blob_name_of(hash_end(&stream->hash), stream->hash.size);
    if (blob_exists(name)) {
        blob_abandon(stream);
        return true;
    }
    if (file_end_draft(stream->descriptor, stream->path, blob_path(name, path) ? path : NULL))
        return true;
    *name = (struct blob_name){""};
    return false;
}

void blob_abandon(struct blob_stream *stream) {
    file_end_draft(stream->descriptor, stream->path, NULL);
}
