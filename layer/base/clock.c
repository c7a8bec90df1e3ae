#include "base/clock.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/files.h"

enum {
    /* The counter's rate is known well enough after this long. Until then the system's clock is read. */
    CALIBRATION_NS = 2000000,
    /* It is measured afresh this often, since the system's clock is slewed and stops during a suspend. */
    RECALIBRATION_NS = 1000000000,
    ANCHOR_NS = 200000,
    /* A reading of the system's clock that took more ticks than this was interrupted. */
    MAX_READING_TICKS = 1000,
};

static bool counter_is_usable;

int64_t clock_system_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The kernel keeps its own time by the counter only if that is steady and equal on all cores. */
void clock_start(void) {
    char *source = file_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", NULL);
    counter_is_usable = clock_ticks() && source && strcmp(source, "tsc\n") == 0;
    free(source);
}

static void calibrate(struct clock *clock, uint64_t ticks, int64_t now) {
    int64_t elapsed = now - clock->base_ns;
    if (clock->base_ns && elapsed < CALIBRATION_NS)
        return;
    bool is_fresh = clock->base_ns && elapsed < RECALIBRATION_NS && ticks > clock->base_ticks;
    if (is_fresh) {
        uint64_t rate = ((uint64_t)elapsed << CLOCK_SCALE_BITS) / (ticks - clock->base_ticks);
        /* A rate far from the last is a jump of the counter. It is accepted only if it is measured again. */
        uint64_t old = clock->scaled_ns_per_tick;
        is_fresh = !old || (rate > old ? rate - old : old - rate) < old / 1024;
        clock->scaled_ns_per_tick = is_fresh ? rate : 0;
    }
    if (!is_fresh) {
        clock->base_ticks = ticks;
        clock->base_ns = now;
    }
}

int64_t clock_anchor(struct clock *clock) {
    if (!counter_is_usable)
        return clock_system_ns();
    uint64_t before = clock_ticks();
    int64_t now = clock_system_ns();
    uint64_t took = clock_ticks() - before;
    clock->valid_ticks = 0;
    if (took > MAX_READING_TICKS)
        return now;
    clock->anchor_ticks = before + took / 2;
    clock->anchor_ns = now;
    calibrate(clock, clock->anchor_ticks, now);
    if (clock->scaled_ns_per_tick)
        clock->valid_ticks = ((uint64_t)ANCHOR_NS << CLOCK_SCALE_BITS) / clock->scaled_ns_per_tick;
    return now;
}
