/* Host time in nanoseconds, on CLOCK_MONOTONIC. */
#pragma once

#include "base/compiler.h"

int64_t clock_system_ns(void);

/* One thread's cheaper view of the same clock: the CPU's counter, tied to the system's clock several thousand
 * times a second. Its readings strictly increase. */
struct clock {
    uint64_t anchor_ticks;
    uint64_t valid_ticks;
    uint64_t scaled_ns_per_tick;
    int64_t anchor_ns;
    int64_t last_ns;
    uint64_t base_ticks;
    int64_t base_ns;
};

enum { CLOCK_SCALE_BITS = 32 };

void clock_start(void);
int64_t clock_anchor(struct clock *clock);

ALWAYS_INLINE uint64_t clock_ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

ALWAYS_INLINE int64_t clock_now_ns(struct clock *clock) {
    uint64_t ticks = clock->valid_ticks ? clock_ticks() - clock->anchor_ticks : 0;
    int64_t now = LIKELY(ticks < clock->valid_ticks)
                      ? clock->anchor_ns + (int64_t)(ticks * clock->scaled_ns_per_tick >> CLOCK_SCALE_BITS)
                      : clock_anchor(clock);
    clock->last_ns = now > clock->last_ns ? now : clock->last_ns + 1;
    return clock->last_ns;
}
