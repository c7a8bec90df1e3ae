#include "checkpoint/host_memory.h"

#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/files.h"

enum { KIB = 1024, USUAL_STACK_BYTES = 8 * KIB * KIB };

struct cgroup_version {
    /* What precedes the process's path in /proc/self/cgroup. */
    const char *controller;
    const char *mount;
    const char *limit;
    const char *usage;
    /* The keys of memory.stat for the cache of files, which counts as used but gives way. */
    const char *cached[2];
};

static const struct cgroup_version cgroup_versions[] = {
    {"0::", "", "memory.max", "memory.current", {"\nactive_file ", "\ninactive_file "}},
    {":memory:",
     "/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_active_file ", "\ntotal_inactive_file "}},
};

/* The number that follows `key` in a file, or `otherwise`. */
static uint64_t number_in(const char *folder, const char *name, const char *key, uint64_t otherwise) {
    char path[PATH_MAX];
    char *text = path_format(path, "%s/%s", folder, name) ? file_read(path, NULL) : NULL;
    char *found = text ? strstr(text, key) : NULL;
    char *end = NULL;
    uint64_t number = found ? strtoull(found + strlen(key), &end, 10) : 0;
    bool is_known = found && end != found + strlen(key);
    free(text);
    return is_known ? number : otherwise;
}

static void narrow(struct room *room, const char *limit, uint64_t allowed, uint64_t used) {
    uint64_t bytes = allowed > used ? allowed - used : 0;
    if (bytes < room->bytes)
        *room = (struct room){bytes, limit};
}

static rlim_t limit_of(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static bool is_limited(int resource) {
    return limit_of(resource) != RLIM_INFINITY;
}

static void narrow_by_resource(struct room *room, const char *name, int resource, const char *key) {
    if (is_limited(resource))
        narrow(room, name, limit_of(resource), number_in("/proc/self", "status", key, 0) * KIB);
}

struct room host_mapping_room(void) {
    struct room room = {UINT64_MAX, ""};
    narrow_by_resource(&room, "`ulimit -v`", RLIMIT_AS, "\nVmSize:");
    narrow_by_resource(&room, "`ulimit -d`", RLIMIT_DATA, "\nVmData:");
    return room;
}

/* glibc reserves 64 MiB of addresses for each thread that allocates, and never gives them back. One arena
 * makes threads that do little but allocate over ten times slower, so it is for tight limits only. */
bool host_memory_share_arena(void) {
    const rlim_t roomy_limit_bytes = (rlim_t)16 << 30;
    const char *tunables = secure_getenv("GLIBC_TUNABLES");
    bool is_chosen = secure_getenv("MALLOC_ARENA_MAX") || (tunables && strstr(tunables, "malloc.arena_max"));
    return limit_of(RLIMIT_AS) < roomy_limit_bytes && !is_chosen && mallopt(M_ARENA_MAX, 1);
}

static int add_thread_local_bytes(struct dl_phdr_info *library, size_t size, void *total) {
    (void)size;
    for (size_t index = 0; index < library->dlpi_phnum; index++)
        if (library->dlpi_phdr[index].p_type == PT_TLS)
            *(size_t *)total += library->dlpi_phdr[index].p_memsz + library->dlpi_phdr[index].p_align;
    return 0;
}

/* Linux counts a mapping as a stack only if it can grow down, which those of glibc's threads cannot. */
static char *map_stack(size_t bytes) {
    size_t guard_bytes = (size_t)getpagesize();
    char *guard = mmap(NULL, guard_bytes + bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_GROWSDOWN, -1, 0);
    if (guard == MAP_FAILED)
        return NULL;
    if (mprotect(guard, guard_bytes, PROT_NONE) == 0)
        return guard + guard_bytes;
    munmap(guard, guard_bytes + bytes);
    return NULL;
}

void host_memory_frugal_stack(pthread_attr_t *attributes) {
    static char *stack;
    static size_t bytes;
    if (!stack && (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))) {
        /* glibc takes a thread's own variables out of its stack. */
        bytes = USUAL_STACK_BYTES;
        dl_iterate_phdr(add_thread_local_bytes, &bytes);
        bytes += -bytes % (size_t)getpagesize();
        stack = map_stack(bytes);
    }
    if (stack)
        pthread_attr_setstack(attributes, stack, bytes);
}

static void narrow_by_cgroup(struct room *room, const struct cgroup_version *version, const char *folder) {
    uint64_t limit = number_in(folder, version->limit, "", UINT64_MAX);
    /* Version 1 writes "no limit" as nearly 2^63. */
    if (limit > INT64_MAX / 2)
        return;
    for (size_t index = 0; index < COUNT_OF(version->cached); index++)
        limit += number_in(folder, "memory.stat", version->cached[index], 0);
    narrow(room, "the cgroup's memory limit", limit, number_in(folder, version->usage, "", 0));
}

/* Every ancestor's limit holds too. A container may see only its own cgroup, at the top of the mount. */
static void narrow_by_cgroups(struct room *room, const struct cgroup_version *version, const char *root,
                              const char *memberships) {
    const char *own = strstr(memberships, version->controller);
    own = own ? own + strlen(version->controller) : NULL;
    char folder[PATH_MAX];
    for (int length = own ? (int)strcspn(own, "\n") : -1; length >= 0; length--)
        if ((own[length] == '\0' || strchr("/\n", own[length])) &&
            path_format(folder, "%s/sys/fs/cgroup%s%.*s", root, version->mount, length, own))
            narrow_by_cgroup(room, version, folder);
}

struct room host_memory_room(const char *root) {
    struct room room = host_mapping_room();
    uint64_t available = number_in(root, "proc/meminfo", "\nMemAvailable:", UINT64_MAX / KIB);
    narrow(&room, "the machine's available memory", available * KIB, 0);
    char path[PATH_MAX];
    char *memberships = path_format(path, "%s/proc/self/cgroup", root) ? file_read(path, NULL) : NULL;
    for (size_t index = 0; memberships && index < COUNT_OF(cgroup_versions); index++)
        narrow_by_cgroups(&room, &cgroup_versions[index], root, memberships);
    free(memberships);
    return room;
}
