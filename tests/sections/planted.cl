/* In each kernel, the line marked with its name does nearly all the work. */

kernel void chain(global float *a) {
    size_t i = get_global_id(0);
    float x = a[i] + 1.5f;
    for (int k = 0; k < 600 + (int)i % 2; k++) {
        x = (x + 3.0f) / (x + 2.0f); // chain
    }
    a[i] = x;
}

kernel void gather(global float *a) {
    uint i = get_global_id(0), at = i;
    float sum = 0;
    for (int k = 0; k < 4; k++)
        sum += a[4096 + i + k];
    uint steps = 0;
    while (steps++ < 500 + i % 2)
        at = 4096 + (at * 31 + as_uint(a[4096 + at % 4096]) / (steps | 1)) % 4096; // gather
    a[i] = sum + at;
}

kernel void built_in(global float *a) {
    size_t i = get_global_id(0);
    float x = a[i] + 1.0f, y = x * 1e12f;
    float z = tgamma(sin(y) + 2.0f) + pow(fabs(cos(y * 3.0f)), x) + tan(y * 7.0f); // built_in
    a[i] = z * 0.5f + x;
}

uint mixed(uint value, uint by) {
    return value / (by | 1) + value % (by | 3) + value * 2654435761u; // helper
}

kernel void helper(global float *a) {
    uint i = get_global_id(0), value = as_uint(a[i]);
    for (uint k = 0; k < 300 + i % 2; k++) { // calls the helper
        value = mixed(value, k);
    }
    a[i] = value;
}

kernel void between_barriers(global float *a) {
    local float tile[64];
    size_t i = get_global_id(0), item = get_local_id(0);
    tile[item] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    float x = 2;
    int k = 0;
    do {
        x = sqrt(x + tile[k % 64]); // between_barriers
    } while (++k < 500 + item);
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[item] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    a[i] = tile[63 - item];
}

/* Its second loop does three times the work of its first. */
kernel void two_loops(global float *a) {
    size_t i = get_global_id(0);
    float x = a[i];
    for (int k = 0; k < 300 + (int)i % 2; k++) // short loop
        x = 3.0f / (x + 2.0f);
    for (int k = 0; k < 900 + (int)i % 2; k++) // long loop
        x = 5.0f / (x + 4.0f);
    a[i] = x;
}

kernel void wide(global float8 *a) {
    size_t i = get_global_id(0);
    float8 x = a[i];
    for (int k = 0; k < 600 + (int)i % 2; k++)
        x = (x + 3.0f) / (x + 2.0f);
    a[i] = x;
}
