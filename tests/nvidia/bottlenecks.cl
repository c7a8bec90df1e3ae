// Each kernel has one bottleneck, on the line that names it.

kernel void gather(global float *out, global const float *in, global const int *index) {
    int i = get_global_id(0), at = index[i];
    float sum = 0;
    for (int step = 0; step < 16; step++) {
        float value = in[at]; // memory-latency
        at = (at * 1103515245 + as_int(value) + 12345) & ((1 << 20) - 1);
        sum += value;
    }
    out[i] = sum;
}

kernel void stream(global float4 *out, global const float4 *in) {
    float4 value = in[get_global_id(0)]; // dram-bandwidth
    out[get_global_id(0)] = 2 * value;
}

kernel void serial(global float *data) {
    global float *own = data + 1024 * get_group_id(0);
    if (get_local_id(0) == 0)
        for (int i = 1; i < 1024; i++)
            own[i] += own[(i - 1) / 2];
    barrier(CLK_GLOBAL_MEM_FENCE); // barrier
    own[get_local_id(0)] *= 2;
}

kernel void tickets(global int *next, global int *out) {
    int ticket = atomic_inc(next); // atomics
    out[get_global_id(0)] = ticket >= 0;
}

kernel void doubles(global double *out) {
    double x = out[get_global_id(0)], y = x + 1;
    for (int i = 0; i < 2000; i++)
        x = x * 0.5 + y, y = y * 0.25 + 1; // pipe
    out[get_global_id(0)] = x;
}

kernel void integers(global uint *out) {
    uint x = out[get_global_id(0)] + get_global_id(0);
    for (int i = 0; i < 2000; i++)
        x = (x ^ x >> 7) & (x << 3 | 5); // pipe
    out[get_global_id(0)] = x;
}

kernel void tiny(global float *out) { out[get_global_id(0)] += 1; } // too-little-work

kernel void kept_in_registers(global float *out, global const float *restrict in, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += in[8 * get_global_id(0)] * i;
    out[get_global_id(0)] = sum;
}

kernel void fields(global float *out, global const float *pairs, global const float *rows) {
    int i = get_global_id(0);
    out[i] = pairs[2 * i] + pairs[2 * i + 1] + rows[8 * i];
}

typedef struct { float x, y, z, w; } particle;

kernel void widened(global float *out, int n) {
    local particle shared[256] __attribute__((aligned(16)));
    int i = get_local_id(0);
    shared[i] = (particle){i, n, out[get_global_id(0)], 1};
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int step = 0; step < n; step++) {
        int at = (i + 32 * step) & 255;
        sum += shared[at].x * shared[at].y + shared[at].z * shared[at].w;
    }
    out[get_global_id(0)] = sum;
}

kernel void one_bank(global float *out, int n) {
    local float tile[1024];
    int i = get_local_id(0);
    for (int at = i; at < 1024; at += 256)
        tile[at] = at;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int step = 0; step < n; step++)
        sum += tile[(32 * i + step) & 1023]; // local-memory
    out[get_global_id(0)] = sum;
}

kernel void private_array(global float *out, int n) {
    float own[64];
    for (int i = 0; i < 64; i++)
        own[i] = out[get_global_id(0)] + i;
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += sqrt(own[(i * 7 + get_global_id(0)) & 63]);
    out[get_global_id(0)] = sum;
}
