// A comment such as `// race` marks a line that a test expects in a finding.
#define WIDTH 16

kernel void lock_step_sum(global const int *in, global int *sums) {
    local int part[WIDTH];
    int lane = get_local_id(0);
    part[lane] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = WIDTH / 2; step > 0; step /= 2) {
        if (lane < step) {
            int other = part[lane + step]; // lock-step read
            part[lane] += other;           // lock-step write
        }
#if FIXED
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
    if (lane == 0)
        sums[get_group_id(0)] = part[0];
}

kernel void shared_total(global const int *in, global int *total) {
    if (get_local_id(0) == 0)
#if FIXED
        atomic_add(total, in[get_global_id(0)]);
#else
        total[0] += in[get_global_id(0)]; // shared total
#endif
}

kernel void shift(global const int *in, global int *out) {
    size_t i = get_global_id(0);
    if (!FIXED || i + 1 < get_global_size(0))
        out[i + 1] = in[i]; // overrun
}

kernel void local_overrun(global const int *in, global int *out) {
    local int tile[WIDTH];
    int lane = get_local_id(0);
    tile[lane] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[FIXED ? (lane + 1) % WIDTH : lane + 1]; // local overrun
}

kernel void guarded_barrier(global const int *in, global int *out) {
    if (FIXED || get_local_id(0) < 5)
        barrier(CLK_GLOBAL_MEM_FENCE); // guarded barrier
}

// The host clears `sums` in the fixed run.
kernel void accumulate(global const int *in, global int *sums) {
    sums[get_global_id(0)] += in[get_global_id(0)]; // accumulate
}

kernel void same_component(global const int *in, global int4 *points) {
    size_t i = get_global_id(0);
    if (i < 16)
        points[i].w = points[FIXED ? i : (i + 1) % 16].s3; // same component
}

// The rest are right, and each could be taken for wrong.
kernel void writes_then_reads(global const int *in, global int *fresh) {
    fresh[get_global_id(0)] = 1;
    fresh[get_global_id(0)] += in[get_global_id(0)];
}

// A work-item that ran without its neighbours would find -1, and index with it.
kernel void meets_in_global_memory(global const int *in, global int *slots) {
    size_t first = get_group_id(0) * get_local_size(0);
    slots[get_global_id(0)] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    int place = slots[first + (get_local_id(0) + 3) % WIDTH];
    barrier(CLK_GLOBAL_MEM_FENCE);
    slots[get_global_id(0)] = in[place];
}

__attribute__((reqd_work_group_size(WIDTH, 1, 1))) kernel void fixed_size(global int *in, global int *out) {
    out[get_global_id(0)] = in[get_global_id(0)];
}

kernel void compare_and_swap(global const int *in, global int *most) {
    int seen;
    do
        seen = most[0];
    while (atomic_cmpxchg(most, seen, max(seen, in[get_global_id(0)])) != seen);
}

// Clang loads all of a neighbour's vector, whose other components that neighbour writes.
kernel void other_components(global const int *in, global int4 *points) {
    size_t i = get_global_id(0);
    global int4 *next = points + (i + 1) % 16;
    if (i < 16)
        points[i].zw += points[(i + 1) % 16].x + next->s1;
}

typedef struct {
    int parts[8];
} Wide;

static inline __attribute__((always_inline)) Wide widened(int value) {
    Wide wide = {{value}};
    return wide;
}

kernel void forced_inline(global const int *in, global int *out) {
    out[get_global_id(0)] = widened(in[get_global_id(0)]).parts[0];
}
