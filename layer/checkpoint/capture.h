/* A checkpoint on its way from the launch to the disk. */
#pragma once

#include "checkpoint/history.h"

enum phase { BEFORE, AFTER, PHASE_COUNT };

enum { PIECE_BYTES = 4 << 20 };

/* A range of memory that the launch can reach, and its copy for each phase. */
struct region {
    int8_t kind; /* CHECKPOINT_MEMORIES_KIND_* */
    /* The id of the whole buffer, image or block. */
    uint64_t root;
    /* In an argument's span, the application's object or block. */
    void *source;
    /* An image's extent. */
    size_t pixels[3];
    uint64_t origin;
    size_t bytes;
    bool host_visible;
    /* Whether `source` is a buffer, and no sub-buffer, for which PoCL 3 gives the parent's address. */
    bool is_whole_buffer;
    /* 0 unless the driver was asked where it lies. */
    uint32_t placement_ticket;
    /* The kernel cannot write it, so its first copy serves for both phases. */
    bool is_read_only;
    void *shadows[PHASE_COUNT];
    /* In their place, the pixels of an image that the driver would not copy to a buffer. */
    char *host_copies[PHASE_COUNT];
};

/* An argument, and the memory that it reaches if `span.source` is not NULL. */
struct argument {
    struct checkpoint_arguments_row row;
    struct region span;
};

struct capture {
    struct capture *next;
    uint32_t id;
    /* NULL unless the default selection chose it, and the driver has accepted the launch. */
    struct pick *pick;
    /* KEPT, unless another launch of its kernel might do better. */
    enum fate fate;
    const struct route *route;
    cl_device_id device;
    bool on_cpu;
    /* Whether the device's memory is the host's, as a CPU's and an integrated GPU's are. */
    bool in_host_memory;
    /* Whether the driver may be called only while the application waits for the storing thread. */
    bool is_driver_single_threaded;
    /* Retained once shadows exist. */
    cl_context context;
    /* Only the USM functions are set, once they are needed. */
    union dispatch usm;

    cl_uint argument_count;
    struct argument *arguments;
    cl_uint region_count;
    struct region *regions;
    uint64_t footprint_bytes;
    /* Whether the application can free any of its memory while a copy still holds it. */
    bool uses_host_memory;
    /* Whether its shadows count against the budget. */
    bool is_reserved;

    /* Each copy waits for the one before it, so the last stands for all. */
    cl_uint copy_count;
    cl_event *copies;
    cl_event kernel_event;

    /* Empty unless it is skipped. */
    char reason[256];
    /* The budget that would do, if that is why it is skipped. */
    struct maybe_i64 needed_budget_bytes;
};

/* NULL if memory ran out. A launch that cannot be replayed comes back skipped. */
struct capture *capture_new(const struct launch *launch, const struct bindings *bindings);
void capture_free(struct capture *capture);

/* Keeps the first reason. Returns false, for the caller to pass on. */
bool capture_skip(struct capture *capture, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline bool capture_is_skipped(const struct capture *capture) {
    return capture->reason[0] != '\0';
}

/* The phases for which it has a copy of its own. */
static inline enum phase region_phases(const struct region *region) {
    return region->is_read_only ? AFTER : PHASE_COUNT;
}

static inline size_t capture_max_pieces(const struct capture *capture) {
    return capture->footprint_bytes / PIECE_BYTES + capture->region_count;
}

/* The size of all its copies. */
uint64_t capture_copies_bytes(const struct capture *capture);

static inline cl_event capture_last_copy(const struct capture *capture) {
    return capture->copy_count ? capture->copies[capture->copy_count - 1] : NULL;
}

/* Its rows in `checkpoint_arguments` and `checkpoint_memories`. The values still lie in the bindings. */
bool capture_write_rows(struct capture *capture);
