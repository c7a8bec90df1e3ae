/* A stretch of a table's file that is ready for rows: reserved, zeroed and mapped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct window {
    /* NULL unless it is mapped. */
    uint8_t *mapping;
    /* Offsets in the file, at page boundaries. */
    size_t first;
    size_t end;
};

/* The smallest that holds these offsets. It is not mapped yet. */
struct window window_around(size_t first, size_t end);
/* Extends the file beyond `*file_bytes` where that is needed. A failure sets errno. */
bool window_map(struct window *window, int descriptor, size_t *file_bytes);
void window_unmap(struct window *window);

/* A short-lived thread that takes the page faults of the next window, and unmaps the last. */
struct window_job;

/* NULL if no other core may run it, or it did not start. Otherwise `outdated` is the job's, and the file's
 * size must not change until `window_job_finish`. */
struct window_job *window_job_start(const char *path, size_t file_bytes, struct window next,
                                    struct window outdated);
/* Waits for it and frees it. The window is not mapped if the job failed. */
struct window window_job_finish(struct window_job *job, size_t *file_bytes);
