/* How much more of the host's memory this process may take. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct room {
    /* UINT64_MAX if nothing limits it. */
    uint64_t bytes;
    /* What sets it, for messages. */
    const char *limit;
};

/* Under `ulimit -v` and `-d`, which count memory once it is mapped. */
struct room host_mapping_room(void);

/* Under those, the process's cgroups and the machine's available memory. `root` goes before the paths of
 * /proc and /sys. */
struct room host_memory_room(const char *root);

/* Under a tight `ulimit -v`, keeps the storing thread from taking addresses that the application may need.
 * It must come before the driver starts its threads. Returns whether it changed anything. */
bool host_memory_share_arena(void);

/* Under those limits, gives the storing thread a stack that `ulimit -d` does not count, and whose size does
 * not follow `ulimit -s`. A process has one such stack. */
void host_memory_frugal_stack(pthread_attr_t *attributes);
