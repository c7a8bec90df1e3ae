/* Files and memory, used so that a failure cannot harm the application. A failure returns false and sets
 * errno. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

bool path_format(char path[PATH_MAX], const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Makes a private folder and those above it, unless they exist. */
bool folder_make(const char *path);

/* Opens a new private file with a hidden name, which it puts in `draft`, in the folder of `path`. */
int file_open_draft(const char *path, char draft[PATH_MAX]);
/* Closes the draft, and renames it to `path`; with no path, or on failure, removes it. */
bool file_end_draft(int descriptor, const char *draft, const char *path);
/* The file appears whole or not at all. */
bool file_create(const char *path, const void *data, size_t size);

bool file_write_at(int descriptor, const void *data, size_t size, size_t offset);
bool file_write_zeros(int descriptor, size_t from, size_t to);
/* Leaves errno as it was. */
void file_close(int descriptor);

/* The whole content with a NUL after it, to be freed; NULL on failure. */
char *file_read(const char *path, size_t *size);

/* Copies as much of `from` as is readable, without faulting; returns how much that was. */
size_t memory_read(void *to, const void *from, size_t size);

enum { MESSAGE_BYTES = 1024 };

/* One line on stderr, after "clprof: ". */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* System calls inside an OpenCL call must neither change errno nor be a point where the thread is cancelled.
 */
struct interlude {
    int error;
    int cancel_state;
};

struct interlude interlude_begin(void);
void interlude_end(struct interlude interlude);
