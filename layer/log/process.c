#include "log/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/options.h"
#include "generated/log/tables.h"
#include "log/notes.h"
#include "log/quota.h"
#include "log/shared.h"

/* Every call reads the first, so they do not share a cache line. */
_Alignas(64) atomic_uint process_muted;
_Alignas(64) _Atomic int64_t process_own_ns;
_Atomic int64_t process_interrupted_rows;
uint64_t process_seed;

static char folder[PATH_MAX];
static bool is_open;

struct rank {
    struct maybe_i32 index;
    struct maybe_i32 count;
};

static struct maybe_i32 variable_number(const char *name) {
    const char *text = option_text(name);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    bool known = number >= 0 && number <= INT32_MAX && !*end;
    return (struct maybe_i32)SOME_IF(known, (int32_t)number);
}

static struct rank find_rank(void) {
    static const char *const variables[][2] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    for (size_t index = 0; index < COUNT_OF(variables); index++) {
        struct rank rank = {variable_number(variables[index][0]), variable_number(variables[index][1])};
        if (rank.index.known && rank.count.known)
            return rank;
    }
    struct maybe_i32 index = variable_number("PALS_RANKID");
    return (struct rank){.index = index.known ? index : variable_number("PMIX_RANK")};
}

static bool make_trace(void) {
    char path[PATH_MAX];
    char manifest[128];
    int size = snprintf(manifest, sizeof manifest, "{\"format\": \"%s\", \"format_version\": %d}\n",
                        FORMAT_NAME, FORMAT_VERSION);
    return folder_make(options.output) && path_format(path, "%s/trace.json", options.output) &&
           (access(path, F_OK) == 0 || file_create(path, manifest, (size_t)size)) &&
           path_format(path, "%s/blobs", options.output) && (mkdir(path, 0700) == 0 || errno == EEXIST);
}

/* A pid repeats after exec, and on other machines of a job. */
static bool make_folder(const char *prefix) {
    for (unsigned attempt = 1;; attempt++) {
        if (!path_format(folder, "%s/%s%d-%u", options.output, prefix, getpid(), attempt))
            return false;
        if (mkdir(folder, 0700) == 0)
            return true;
        if (errno != EEXIST)
            return false;
    }
}

static bool write_row(enum injection injection, struct rank rank) {
    static const char *const names[] = {[INJECTION_NONE] = "control",
                                        [INJECTION_PRELOAD] = "preload",
                                        [INJECTION_LAYER] = "layer",
                                        [INJECTION_ICD] = "icd"};
    char host[HOST_NAME_MAX + 1] = "";
    char directory[PATH_MAX];
    struct timespec calendar;
    size_t command_bytes = 0;
    char *command = file_read("/proc/self/cmdline", &command_bytes);
    gethostname(host, sizeof host - 1);
    clock_gettime(CLOCK_REALTIME, &calendar);
    bool written = process_write(&(struct process_row){
        .pid = (uint32_t)getpid(),
        .parent_pid = (uint32_t)getppid(),
        .host = host,
        .rank = rank.index,
        .ranks = rank.count,
        .command = {command, command_bytes},
        .directory = bytes_of_text(getcwd(directory, sizeof directory)),
        .start_ns = clock_system_ns(),
        .start_unix_ns = calendar.tv_sec * 1000000000LL + calendar.tv_nsec,
        .way_in = names[injection],
    });
    free(command);
    return written;
}

/* Reserves room in `notes`, so that a full disk can still be reported there. */
static bool reserve_notes(void) {
    size_t needed[MAX_COLUMNS] = {[NOTES_COLUMN_MESSAGE] = 4096};
    bool reserved = writer_grow(shared_writer_lock(TABLE_notes), &notes_table, needed);
    shared_writer_unlock();
    return reserved;
}

bool process_open(enum injection injection) {
    struct rank rank = find_rank();
    char prefix[32] = "";
    if (rank.index.known)
        snprintf(prefix, sizeof prefix, "rank-%d-", rank.index.value);
    clock_start();
    process_seed = (uint64_t)getpid() << 40 ^ (uint64_t)clock_system_ns();
    quota_start(rank.count.known ? (unsigned)rank.count.value : 0, prefix);
    if (!make_trace() || !make_folder(prefix)) {
        process_fail(errno);
        return false;
    }
    is_open = write_row(injection, rank) && reserve_notes();
    if (is_open && process_muted & MUTED_BY_PAUSE)
        pauses_write(&(struct pauses_row){.time_ns = clock_system_ns(), .paused = true});
    return is_open;
}

const char *process_folder(void) {
    return folder;
}

bool process_can_write(void) {
    return !(atomic_load(&process_muted) & MUTED_BY_FAILURE);
}

void process_fail(int error) {
    if (atomic_fetch_or(&process_muted, MUTED_BY_FAILURE) & MUTED_BY_FAILURE)
        return;
    const char *cause = strerror(error);
    print_warning("%s cannot be written: %s. The program runs on, %s.", options.output, cause,
                  is_open ? "and the trace ends here" : "unrecorded");
    note("write-failed", 0, error, "The trace ends early, because it could not be written: %s.", cause);
}

void process_forked(void) {
    is_open = false;
    process_own_ns = process_interrupted_rows = 0;
    atomic_fetch_and(&process_muted, ~(unsigned)MUTED_BY_SIZE);
    shared_writers_forked();
}
