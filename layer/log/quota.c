#include "log/quota.h"

#include <dirent.h>
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/options.h"
#include "generated/log/tables.h"
#include "log/notes.h"
#include "log/process.h"

enum { REMEASURE_NS = 50000000, MIN_MARGIN_BYTES = 1 << 17, MAX_WRITING_PROCESSES = 64 };

static pthread_mutex_t lock;
static uint64_t limit;
/* Empty if the whole trace counts. */
static char own_prefix[NAME_MAX + 1];
static uint64_t used;
/* The bytes that this process has added since it last measured the trace. */
static uint64_t unmeasured;
/* The ranks have one folder of blobs, so each counts those that it wrote. */
static uint64_t own_blob_bytes;
static int64_t measured_ns;
/* Room for the rows of `completions` that are still to come. */
static int64_t reserved;

void quota_start(unsigned ranks, const char *prefix) {
    uint64_t share = options.max_bytes / (ranks ? ranks : 1);
    uint64_t margin = share / 8 > MIN_MARGIN_BYTES ? share / 8 : MIN_MARGIN_BYTES;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    limit = share > margin ? share - margin : 0;
    snprintf(own_prefix, sizeof own_prefix, "%s", ranks ? prefix : "");
    used = unmeasured = own_blob_bytes = 0;
    measured_ns = reserved = 0;
}

size_t quota_batch_bytes(void) {
    return options.max_bytes ? limit / 64 : SIZE_MAX;
}

static int add_file(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)path;
    (void)place;
    used += type == FTW_F ? (uint64_t)status->st_size : 0;
    return 0;
}

static void measure(void) {
    DIR *trace = opendir(options.output);
    if (!trace)
        return;
    char path[PATH_MAX];
    used = *own_prefix ? own_blob_bytes : 0;
    for (const struct dirent *entry = readdir(trace); entry; entry = readdir(trace))
        if (entry->d_name[0] != '.' && !strncmp(entry->d_name, own_prefix, strlen(own_prefix)) &&
            path_format(path, "%s/%s", options.output, entry->d_name))
            nftw(path, add_file, 2, FTW_PHYS);
    closedir(trace);
    unmeasured = 0;
    measured_ns = clock_system_ns();
}

/* Other processes may be filling the same quota, each as fast as this one. */
static bool has_room(size_t bytes) {
    bool is_stale = used <= limit && unmeasured + bytes > (limit - used) / MAX_WRITING_PROCESSES;
    if (is_stale || clock_system_ns() - measured_ns > REMEASURE_NS)
        measure();
    return used + (uint64_t)(reserved > 0 ? reserved : 0) + bytes <= limit;
}

void quota_charge(const struct table *table, size_t bytes) {
    if (!options.max_bytes)
        return;
    pthread_mutex_lock(&lock);
    reserved += table == &commands_table ? (int64_t)bytes * 7 / 5 : 0;
    reserved -= table == &completions_table ? (int64_t)bytes : 0;
    used += bytes;
    unmeasured += bytes;
    bool is_full = !has_room(0);
    pthread_mutex_unlock(&lock);
    /* The note cannot be written from inside the growth of its own table, nor before the process's row. */
    if (is_full && table != &notes_table && table != &process_table &&
        !(atomic_fetch_or(&process_muted, MUTED_BY_SIZE) & MUTED_BY_SIZE)) {
        note(
            "max-size", 0, (int64_t)options.max_bytes,
            "The trace reached --max-size. Later calls and commands were counted and timed, but not logged.");
    }
}

bool quota_admit(size_t bytes) {
    if (!options.max_bytes)
        return true;
    pthread_mutex_lock(&lock);
    bool fits = has_room(bytes);
    if (fits) {
        used += bytes;
        unmeasured += bytes;
        own_blob_bytes += bytes;
    }
    pthread_mutex_unlock(&lock);
    return fits;
}
