#include "checkpoint/budget.h"

#include "base/files.h"
#include "base/options.h"
#include "checkpoint/host_memory.h"

#define MIB (UINT64_C(1) << 20)
#define DEFAULT_BUDGET_BYTES (4096 * MIB)

/* The part of a device's memory that is left for the driver, and for what the application allocates next. */
enum { HEADROOM_DIVISOR = 8 };
/* The least that is left of the host's memory. A driver may yet compile the kernel, and glibc maps 136 MiB to
 * give the storing thread its stack and heap. */
#define HOST_HEADROOM_BYTES (256 * MIB)

static uint64_t budget_bytes;
static uint64_t disk_bytes;
static _Atomic uint64_t waiting_bytes;

void budget_start(void) {
    budget_bytes = option_size("CLPROF_CHECKPOINT_BUDGET", DEFAULT_BUDGET_BYTES);
}

void budget_forked(void) {
    disk_bytes = 0;
    waiting_bytes = 0;
}

static unsigned long long mebibytes(uint64_t bytes) {
    return (bytes + MIB - 1) / MIB;
}

static uint64_t free_device_bytes(const struct capture *capture) {
    cl_ulong total = 0;
    if (capture->route->cl.clGetDeviceInfo(capture->device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof total, &total,
                                           NULL))
        return UINT64_MAX;
    uint64_t used = objects_memory_bytes() + total / HEADROOM_DIVISOR;
    return total > used ? total - used : 0;
}

/* A driver may abort, or the kernel kill the process, where an allocation should fail. So the copies leave as
 * much again: the application's own buffers may get their pages only with this launch. */
static void check_host_memory(struct capture *capture, uint64_t copies_bytes) {
    struct errno_guard errno_guard = errno_guard_begin();
    struct room room = capture->in_host_memory ? host_memory_room("") : host_mapping_room();
    errno_guard_end(errno_guard);
    uint64_t needed = 2 * copies_bytes + HOST_HEADROOM_BYTES;
    if (needed > room.bytes) {
        capture_skip(
            capture,
            "its copies and room for the application need %llu MiB of host memory, and %s leaves %llu "
            "MiB; allow more, or profile a smaller problem",
            mebibytes(needed), room.limit, mebibytes(room.bytes));
    }
}

bool budget_reserve_shadows(struct capture *capture) {
    uint64_t footprint = capture->footprint_bytes;
    if (footprint > budget_bytes) {
        return capture_skip(
            capture, "it reaches %llu MiB, more than the budget; raise it with --checkpoint-budget %lluM",
            mebibytes(footprint), mebibytes(footprint * PHASE_COUNT));
    }
    uint64_t free_bytes = free_device_bytes(capture);
    uint64_t waiting = atomic_fetch_add(&waiting_bytes, footprint) + footprint;
    capture->reserved_bytes = footprint;
    if (waiting > budget_bytes) {
        capture_skip(capture,
                     "earlier checkpoints that were still waiting for their launches filled the budget; "
                     "raise it with --checkpoint-budget %lluM",
                     mebibytes(waiting * PHASE_COUNT));
    } else if (footprint > 0 && waiting * PHASE_COUNT > free_bytes) {
        capture_skip(
            capture,
            "its copies need %llu MiB, and the device has about %llu MiB free, which --checkpoint-budget "
            "cannot raise; profile a smaller problem",
            mebibytes(waiting * PHASE_COUNT), mebibytes(free_bytes));
    } else {
        check_host_memory(capture, waiting * PHASE_COUNT);
    }
    if (capture_is_skipped(capture))
        budget_release_shadows(capture);
    return !capture_is_skipped(capture);
}

void budget_release_shadows(struct capture *capture) {
    waiting_bytes -= capture->reserved_bytes;
    capture->reserved_bytes = 0;
}

bool budget_has_disk(uint64_t bytes) {
    return disk_bytes + bytes <= budget_bytes;
}

void budget_spend_disk(uint64_t bytes) {
    disk_bytes += bytes;
}

bool budget_skip_for_disk(struct capture *capture, uint64_t needed_bytes) {
    return capture_skip(capture,
                        "its snapshots need %llu MiB of disk, more than is left of the budget; raise it with "
                        "--checkpoint-budget %lluM, or choose fewer launches with -k",
                        mebibytes(needed_bytes), mebibytes(disk_bytes + needed_bytes));
}
