/* What one kernel has launched so far, and from that the default choice of its checkpoints. The caller's lock
 * guards all but the atomic fields. */
#pragma once

#include "checkpoint/bindings.h"
#include "track/launch.h"

struct history;

/* The rule that chose a launch. Those after HIGHER_COUNT have to be earned. */
enum motive { NEW_FAMILY, LARGER, HIGHER_COUNT, FREQUENT, OTHER_SIZE, OTHER_TIME, RETRY, MOTIVE_COUNT };

/* What became of its checkpoint, where another launch might do better. */
enum fate { KEPT, CHANGED_NOTHING, FOUND_NO_ROOM };

enum { COUNTED_ARGUMENTS = 16 };

/* A launch that was chosen. Once the driver has accepted it, this is never freed. */
struct pick {
    struct pick *earlier;
    const struct history *history;
    enum motive motive;
    /* Hashes of its local size, of both its sizes, and of its scalar arguments. */
    uint64_t family;
    uint64_t shape;
    uint64_t values;
    /* Its first arguments, as `bindings_count` reads them. */
    uint32_t counts[COUNTED_ARGUMENTS];
    double work_items;
    uint64_t bytes;
    /* The kernel's launches before it, and what they had earned. */
    uint64_t index;
    double earned_bytes;
    /* What the launches of its shape just before it took; 0 if that is not known. */
    int64_t neighbours_ns;
    /* A driver's callback and the storing thread set these, at any later time. */
    _Atomic int64_t device_ns;
    _Atomic enum fate fate;
};

struct decision {
    /* NULL unless the launch is to get a checkpoint. */
    struct pick *pick;
    /* Where the launch's device time is wanted, whether or not it gets one; else NULL. */
    _Atomic int64_t *device_ns;
};

/* Finds the history of the launch's kernel in a list, or adds it. NULL if memory ran out. */
struct history *history_of(struct history **list, const struct launch *launch);

struct decision history_add(struct history *history, const struct range *range,
                            const struct bindings *bindings);
/* Undoes that for a launch that the driver refused, and frees its pick, which may be NULL. */
void history_remove(struct history *history, const struct range *range, struct pick *pick);

void history_forked(void);

/* The kernel's time so far, if all its launches were like this one. It needs no lock. */
double pick_weight_ns(const struct pick *pick);
