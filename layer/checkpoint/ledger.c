#include "checkpoint/ledger.h"

#include <dirent.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/options.h"
#include "checkpoint/budget.h"

/* Kernels that are about as hot must not take turns at giving way. */
enum { COLDER_FACTOR = 4 };

/* A blob that this process wrote for a snapshot. No other is ever removed. */
struct held_blob {
    struct blob_name name;
    uint64_t bytes;
    size_t holds;
};

struct holding {
    struct holding *next;
    uint32_t checkpoint;
    struct pick *pick;
    /* For the time of one search for room. */
    double weight_ns;
    bool is_released;
    size_t count;
    struct held_blob *blobs[];
};

static void *blobs_by_name;
static struct holding *stored;
/* Set once a checkpoint may use blobs that the ledger does not know it to. */
static bool is_incomplete;

static int compare_names(const void *one, const void *other) {
    return strcmp(((const struct held_blob *)one)->name.text, ((const struct held_blob *)other)->name.text);
}

struct holding *ledger_open(const struct capture *capture) {
    /* A dry run holds each piece once more. */
    size_t room = capture_max_pieces(capture) * PHASE_COUNT * 2;
    struct holding *holding =
        capture->pick ? calloc(1, sizeof *holding + room * sizeof(struct held_blob *)) : NULL;
    if (holding) {
        holding->checkpoint = capture->id;
        holding->pick = capture->pick;
    }
    is_incomplete |= !holding;
    return holding;
}

static struct held_blob *new_blob(const struct held_blob *content) {
    struct held_blob *blob = malloc(sizeof *blob);
    if (blob)
        *blob = *content;
    if (blob && tsearch(blob, &blobs_by_name, compare_names))
        return blob;
    free(blob);
    return NULL;
}

void ledger_hold(struct holding *holding, const struct blob_name *name, uint64_t written_bytes) {
    if (!holding)
        return;
    struct held_blob wanted = {*name, written_bytes, 0};
    struct held_blob **known = tfind(&wanted, &blobs_by_name, compare_names);
    struct held_blob *blob = known ? *known : written_bytes ? new_blob(&wanted) : NULL;
    if (blob) {
        blob->holds++;
        holding->blobs[holding->count++] = blob;
    }
}

/* All processes of a trace share its blobs, and what the others use is not known. */
static bool may_remove_blobs(void) {
    enum { OWN_FOLDERS = 2 }; /* The blobs', and this process's. */
    DIR *trace = is_incomplete ? NULL : opendir(options.output);
    if (!trace)
        return false;
    unsigned folders = 0;
    struct stat about;
    for (const struct dirent *item = readdir(trace); item; item = readdir(trace)) {
        if (item->d_name[0] != '.' && strcmp(item->d_name, "replace") != 0)
            folders += fstatat(dirfd(trace), item->d_name, &about, 0) != 0 || S_ISDIR(about.st_mode);
    }
    closedir(trace);
    return folders == OWN_FOLDERS;
}

/* Returns the bytes that nothing holds any more. */
static uint64_t release(struct holding *holding) {
    uint64_t bytes = 0;
    for (size_t index = 0; index < holding->count; index++)
        bytes += --holding->blobs[index]->holds ? 0 : holding->blobs[index]->bytes;
    holding->is_released = true;
    return bytes;
}

static void restore(struct holding *holding) {
    for (size_t index = 0; index < holding->count; index++)
        holding->blobs[index]->holds++;
    holding->is_released = false;
}

/* Returns the bytes that left the disk. */
static uint64_t discard(struct holding *holding, bool removes_blobs) {
    uint64_t bytes = 0;
    for (size_t index = 0; index < holding->count; index++) {
        struct held_blob *blob = holding->blobs[index];
        char path[PATH_MAX];
        if (--blob->holds > 0)
            continue;
        if (removes_blobs && blob_path(&blob->name, path) && unlink(path) == 0)
            bytes += blob->bytes;
        tdelete(blob, &blobs_by_name, compare_names);
        free(blob);
    }
    free(holding);
    budget_refund_disk(bytes);
    return bytes;
}

static struct holding *coldest_below(double limit_ns) {
    struct holding *coldest = NULL;
    for (struct holding *one = stored; one; one = one->next)
        if (!one->is_released && one->weight_ns < (coldest ? coldest->weight_ns : limit_ns))
            coldest = one;
    return coldest;
}

/* The row comes first, so that a kill leaves no checkpoint that seems whole and lacks its blobs. */
static void give_up(struct holding *holding) {
    uint64_t freed = release(holding);
    restore(holding);
    bool is_noted = checkpoint_ends_write(&(struct checkpoint_ends_row){
        .checkpoint = holding->checkpoint,
        .outcome = CHECKPOINT_ENDS_OUTCOME_SKIPPED,
        .reason = "it gave its part of the budget to launches that take more time; raise "
                  "--checkpoint-budget, or choose its kernel with -k",
        .stored_bytes = is_incomplete ? 0 : -(int64_t)freed,
    });
    holding->pick->fate = FOUND_NO_ROOM;
    is_incomplete |= !is_noted;
    discard(holding, !is_incomplete);
}

bool ledger_make_room(const struct holding *holding, uint64_t bytes) {
    if (!holding || !may_remove_blobs())
        return false;
    for (struct holding *one = stored; one; one = one->next)
        one->weight_ns = pick_weight_ns(one->pick);
    double limit_ns = pick_weight_ns(holding->pick) / COLDER_FACTOR;
    uint64_t lacking = budget_lacking_disk(bytes);
    uint64_t freed = 0;
    for (struct holding *one = coldest_below(limit_ns); one && freed < lacking; one = coldest_below(limit_ns))
        freed += release(one);
    /* One whose blobs are all held by others would give way for nothing. */
    for (struct holding *one = stored; one; one = one->next) {
        bool frees_any = false;
        for (size_t index = 0; one->is_released && index < one->count; index++)
            frees_any |= one->blobs[index]->holds == 0;
        if (one->is_released && (!frees_any || freed < lacking))
            restore(one);
    }
    struct holding *leaving = NULL;
    for (struct holding **place = &stored; *place;) {
        struct holding *one = *place;
        if (!one->is_released) {
            place = &one->next;
            continue;
        }
        restore(one);
        *place = one->next;
        one->next = leaving;
        leaving = one;
    }
    while (leaving) {
        struct holding *one = leaving;
        leaving = one->next;
        give_up(one);
    }
    return budget_lacking_disk(bytes) == 0;
}

uint64_t ledger_close(struct holding *holding, bool is_stored) {
    if (!holding)
        return 0;
    if (!is_stored)
        return discard(holding, may_remove_blobs());
    holding->next = stored;
    stored = holding;
    return 0;
}

void ledger_forked(void) {
    blobs_by_name = NULL;
    stored = NULL;
    is_incomplete = false;
}
