// Pairs of kernels: each `RULE` has one fault, and `RULE_fixed` makes the change that its finding asks for.
#define N 256

__kernel void uncoalesced(__global float *out, __global const float *in) {
    int x = get_global_id(0), y = get_global_id(1);
    out[x * N + y] = in[y * N + x]; // uncoalesced-access
}

// Also what `uncoalesced` becomes.
__kernel void banks(__global float *out, __global const float *in) {
    __local float tile[16][16];
    int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    tile[y][x] = in[(top + y) * N + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * N + top + x] = tile[x][y]; // bank-conflict
}

__kernel void banks_fixed(__global float *out, __global const float *in) {
    __local float tile[16][17];
    int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    tile[y][x] = in[(top + y) * N + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * N + top + x] = tile[x][y];
}

__kernel void copy(__global float *out, __global const float *in, int offset) {
    out[get_global_id(0)] = in[get_global_id(0) + offset]; // misaligned-access
}

__kernel void divergent(__global float *out, __global const float *in, int run) {
    int i = get_global_id(0);
    float value = in[i];
    if (i / run % 2) // divergent-branch
        value = sin(value) * value + 1;
    else
        value = exp(value) / 3 - 2;
    out[i] = value;
}

// Patterns that look like faults and have no better form.
__kernel void innocent(__global float *out, __global const float *in, __local float *sums) {
    int i = get_global_id(0) + 32, l = get_local_id(0);
    sums[l] = in[i - 1] + in[i] + in[i + 1] + in[get_group_id(0)];
    for (int half_size = get_local_size(0) / 2; half_size; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < half_size)
            sums[l] += sums[l + half_size];
    }
    if (l == 0)
        out[get_group_id(0)] = sums[0];
}

__kernel void scribble(__global float *out, __global float *in) {
    in[get_global_id(0)] = out[get_global_id(0)]; // write-to-read-only
}
