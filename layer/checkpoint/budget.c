#include "checkpoint/budget.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "base/options.h"
#include "checkpoint/host_memory.h"

#define MIB (UINT64_C(1) << 20)
#define DEFAULT_BUDGET_BYTES (4096 * MIB)
#define MAX_STRETCHED_BYTES (4 * DEFAULT_BUDGET_BYTES)

/* The default budget stretches to these parts of what is free on the device and on the disk. */
enum { DEVICE_STRETCH_DIVISOR = 2, DISK_STRETCH_DIVISOR = 8 };

/* The part of a device's memory that is left for the driver, and for what the application allocates next. */
enum { HEADROOM_DIVISOR = 8 };
/* The least that is left of the host's memory. A driver may yet compile the kernel, and glibc maps 136 MiB to
 * give the storing thread its stack and heap. */
#define HOST_HEADROOM_BYTES (256 * MIB)

static uint64_t budget_bytes;
static bool is_default;
static uint64_t disk_bytes;
/* What the checkpoints that are still on a device reach, and the size of their copies. */
static _Atomic uint64_t waiting_bytes;
static _Atomic uint64_t shadow_bytes;

void budget_start(void) {
    budget_bytes = option_size("CLPROF_CHECKPOINT_BUDGET", DEFAULT_BUDGET_BYTES);
    is_default = !option_text("CLPROF_CHECKPOINT_BUDGET");
}

void budget_forked(void) {
    disk_bytes = 0;
    waiting_bytes = shadow_bytes = 0;
}

static uint64_t stretched_budget(uint64_t room_bytes) {
    return is_default && room_bytes > budget_bytes ? smaller(room_bytes, MAX_STRETCHED_BYTES) : budget_bytes;
}

static unsigned long long mebibytes(uint64_t bytes) {
    return (bytes + MIB - 1) / MIB;
}

/* Returns it in MiB, for the reason that follows. Like the reason, it is kept only if it is the first. */
static unsigned long long ask_for_budget(struct capture *capture, uint64_t bytes) {
    if (!capture_is_skipped(capture))
        capture->needed_budget_bytes = (struct maybe_i64)SOME((int64_t)bytes);
    return mebibytes(bytes);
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
            mebibytes(footprint), ask_for_budget(capture, footprint * PHASE_COUNT));
    }
    uint64_t free_bytes = free_device_bytes(capture);
    uint64_t waiting = atomic_fetch_add(&waiting_bytes, footprint) + footprint;
    uint64_t own_copies = capture_copies_bytes(capture);
    uint64_t copies = atomic_fetch_add(&shadow_bytes, own_copies) + own_copies;
    capture->is_reserved = true;
    if (waiting > stretched_budget(free_bytes / DEVICE_STRETCH_DIVISOR / PHASE_COUNT)) {
        capture_skip(capture,
                     "earlier checkpoints that were still waiting for their launches filled the budget; "
                     "raise it with --checkpoint-budget %lluM",
                     ask_for_budget(capture, waiting * PHASE_COUNT));
    } else if (footprint > 0 && copies > free_bytes) {
        capture_skip(
            capture,
            "its copies need %llu MiB, and the device has about %llu MiB free, which --checkpoint-budget "
            "cannot raise; profile a smaller problem",
            mebibytes(copies), mebibytes(free_bytes));
    } else {
        check_host_memory(capture, copies);
    }
    if (capture_is_skipped(capture)) {
        /* With the earlier ones gone, a later launch may fit. */
        capture->fate = waiting > footprint ? FOUND_NO_ROOM : KEPT;
        budget_release_shadows(capture);
    }
    return !capture_is_skipped(capture);
}

void budget_release_shadows(struct capture *capture) {
    if (capture->is_reserved) {
        waiting_bytes -= capture->footprint_bytes;
        shadow_bytes -= capture_copies_bytes(capture);
    }
    capture->is_reserved = false;
}

/* A folder in memory has none to spare: its files take what the application may need. */
static uint64_t spare_disk_bytes(void) {
    struct statfs disk;
    if (statfs(options.output, &disk) != 0 || disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC)
        return 0;
    return (disk_bytes + disk.f_bavail * (uint64_t)disk.f_bsize) / DISK_STRETCH_DIVISOR;
}

uint64_t budget_lacking_disk(uint64_t bytes) {
    uint64_t needed = disk_bytes + bytes;
    uint64_t allowed = needed > budget_bytes ? stretched_budget(spare_disk_bytes()) : budget_bytes;
    return needed > allowed ? needed - allowed : 0;
}

void budget_spend_disk(uint64_t bytes) {
    disk_bytes += bytes;
}

void budget_refund_disk(uint64_t bytes) {
    disk_bytes -= bytes;
}

bool budget_skip_for_disk(struct capture *capture, uint64_t needed_bytes) {
    capture->fate = FOUND_NO_ROOM;
    return capture_skip(capture,
                        "its snapshots need %llu MiB of disk, more than is left of the budget; raise it with "
                        "--checkpoint-budget %lluM, or choose fewer launches with -k",
                        mebibytes(needed_bytes), ask_for_budget(capture, disk_bytes + needed_bytes));
}
