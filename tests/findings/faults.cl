// Each kernel has one fault, on the line that names it. With FIXED, it does what its finding asks for.
#define I get_global_id(0)

#ifndef FIXED
kernel void counts(global uint *out, global const uint *in, int n) {
    for (int k = 0; k < n; k++)
        atomic_inc(&out[in[I * n + k] & 15]); // counts
}

kernel void swaps(global uint *out, global const uint *in, int n) {
    uint seen, old = 0;
    for (int k = 0; k < n; k++)
        do {
            seen = old;
            old = atomic_cmpxchg(out, seen, max(seen, in[I * n + k] & 15)); // swaps
        } while (old != seen);
}

kernel void rates(global float *out, global const float *in, int n) {
    float t = I + 1, sum = 0;
    for (int k = 0; k < n; k++, t += 0.5f)
        sum += exp(-1.7 / t); // rates
    out[I] = sum;
}

kernel void cubes(global float *out, global const float *in, int n) {
    float x = I, sum = 0;
    for (int k = 0; k < n; k++, x += 0.01f)
        sum += pow(x, 3.0f); // cubes
    out[I] = sum;
}

kernel void table(global uint *out, global const uint *in, int n) {
    uint seed = in[I], own[256], x = seed;
    for (int k = 0; k < 256; k++)
        own[k] = seed * (2 * k + 1);
    for (int k = 0; k < 16 * n; k++)
        x += own[x >> 24]; // table
    out[I] = x;
}

kernel void series(global float *out, global const float *in, int n) {
    float x = 1.0f / (I + 2), sum = 0;
    for (int k = 0; k < 8 * n; k++)
        sum = sum * x + 1; // series
    out[I] = sum;
}

kernel void scale(global uint *out, global const uint *in, int n) {
    for (int k = I; k < 2 * n * get_global_size(0); k += get_global_size(0))
        out[k] = 2 * in[k]; // scale
}

#define PUT(at, value) vstore_half_rte(value, at, out)
kernel void packs(global half *out, global const float *in, int n) {
    for (int k = I * n; k < (I + 1) * n; k++)
        PUT(k, in[k]); // packs
}

kernel void filter(global uint *out, global const uint *in, int n) {
    for (int k = 0; k < n; k++)
        out[I] += in[k] * in[I + 32 * k]; // filter
}

kernel void leader(global uint *out, global const uint *in, int n) {
    local uint part[64];
    part[get_local_id(0)] = in[I];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        for (int k = 1; k < n; k++)
            part[0] += part[k]; // leader
    barrier(CLK_LOCAL_MEM_FENCE); // waits
    out[I] = part[0];
}

kernel void modulo(global uint *out, global const uint *in, int n) {
    out[I] = in[I] % n; // modulo
}

kernel void lookup(global uint *out, constant uint *in, int n) {
    uint x = I * 2654435761u;
    for (int k = 0; k < n; k++)
        x = in[x & 255] ^ x >> 3;
    out[I] = x;
}
#else
kernel void counts(global uint *out, global const uint *in, int n) {
    local uint bins[16];
    int l = get_local_id(0);
    if (l < 16)
        bins[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < n; k++)
        atomic_inc(&bins[in[I + k * get_global_size(0)] & 15]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < 16)
        atomic_add(&out[l], bins[l]);
}

kernel void rates(global float *out, global const float *in, int n) {
    float t = I + 1, sum = 0;
    for (int k = 0; k < n; k++, t += 0.5f)
        sum += exp(-1.7f / t);
    out[I] = sum;
}

kernel void cubes(global float *out, global const float *in, int n) {
    float x = I, sum = 0;
    for (int k = 0; k < n; k++, x += 0.01f)
        sum += x * x * x;
    out[I] = sum;
}

kernel void table(global uint *out, global const uint *in, int n) {
    uint seed = in[I], x = seed;
    for (int k = 0; k < 16 * n; k++)
        x += seed * (2 * (x >> 24) + 1);
    out[I] = x;
}

kernel void series(global float8 *out, global const float *in, int n) {
    float8 x = 1.0f / (8 * I + (float8)(2, 3, 4, 5, 6, 7, 8, 9)), sum = 0;
    for (int k = 0; k < 8 * n; k++)
        sum = sum * x + 1;
    out[I] = sum;
}

kernel void scale(global uint *out, global const uint *in, int n) {
    for (int k = I * 2 * n; k < (I + 1) * 2 * n; k++)
        out[k] = 2 * in[k];
}

kernel void filter(global uint *restrict out, global const uint *restrict in, int n) {
    for (int k = 0; k < n; k++)
        out[I] += in[k] * in[I + 32 * k];
}

kernel void lookup(global uint *out, global const uint *in, int n) {
    local uint copy[256];
    for (int k = get_local_id(0); k < 256; k += 64)
        copy[k] = in[k];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint x = I * 2654435761u;
    for (int k = 0; k < n; k++)
        x = copy[x & 255] ^ x >> 3;
    out[I] = x;
}
#endif
