/* Files and memory, used so that a failure cannot harm the application. A failure returns false and sets
 * errno. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

bool path_format(char path[PATH_MAX], const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Makes a private folder and its parents, unless they exist. */
bool folder_make(const char *path);

/* The file appears whole or not at all. */
bool file_create(const char *path, const void *data, size_t size);

bool file_write_at(int descriptor, const void *data, size_t size, size_t offset);
bool file_write_zeros(int descriptor, size_t from, size_t to);
/* Leaves errno as it was. */
void file_close(int descriptor);

/* The whole content with a NUL after it, to be freed; NULL on failure. `size` may be NULL. */
char *file_read(const char *path, size_t *size);

/* Copies as much of `from` as is readable, without faulting; returns how much that was. */
size_t memory_read(void *to, const void *from, size_t size);

enum { MESSAGE_BYTES = 1024 };

/* One line on stderr, after "clprof: ". */
void print_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The layer's system calls must neither change the application's errno nor be cancellation points. */
struct errno_guard {
    int error;
    int cancel_state;
};

struct errno_guard errno_guard_begin(void);
void errno_guard_end(struct errno_guard errno_guard);
