#include "base/environment.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/options.h"

/* In the block that the process started with, the pieces that were cut off are the strings without `=`. */
static size_t whole_bytes(const char *value, const char *end) {
    const char *next = value + strlen(value) + 1;
    while (next < end && !strchr(next, '='))
        next += strlen(next) + 1;
    return (size_t)(next - value);
}

/* The size of the uncut value with its NUL, provided that it still lies in that block. */
static size_t uncut_bytes(const char *name, const char *value) {
    size_t size = 0, name_bytes = strlen(name), bytes = strlen(value) + 1;
    char *block = file_read("/proc/self/environ", &size);
    for (const char *entry = block; block && entry < block + size; entry += strlen(entry) + 1) {
        if (strncmp(entry, name, name_bytes) != 0 || entry[name_bytes] != '=')
            continue;
        const char *first = entry + name_bytes + 1;
        size_t whole = whole_bytes(first, block + size);
        char *live = malloc(whole);
        if (live && memory_read(live, value, whole) == whole && memcmp(live, first, whole) == 0)
            bytes = whole;
        free(live);
        break;
    }
    free(block);
    return bytes;
}

static void join(char *pieces, size_t bytes) {
    for (size_t index = 0; index + 1 < bytes; index++)
        if (!pieces[index])
            pieces[index] = ':';
}

char *environment_original(const char *name) {
    const char *value = option_text(name);
    size_t bytes = value ? uncut_bytes(name, value) : 0;
    char *whole = bytes ? malloc(bytes) : NULL;
    if (whole)
        join(memcpy(whole, value, bytes), bytes);
    return whole;
}

void environment_restore(const char *name) {
    char *value = (char *)option_text(name);
    if (value)
        join(value, uncut_bytes(name, value));
}
