/* Each kernel is held back by one thing, on the line marked with its name. */

kernel void counting(global uint *a) {
    for (int k = 0; k < 40; k++)
        atomic_inc(a); // counting
}

/* Each index depends on the value before it, and the array is far larger than a core's caches. */
kernel void chasing(global uint *a) {
    uint i = get_global_id(0), at = i;
    for (uint k = 0; k < 40 + i % 2; k++) at = a[4096 + at * 2654435761u % (1 << 21)] + i; // chasing
    a[i] = at;
}

/* It reads the same 2 KiB over and over. */
kernel void cached(global uint *a) {
    uint i = get_global_id(0), at = i;
    for (uint k = 0; k < 300 + i % 2; k++) at = a[4096 + at % 512] * k + at / 2; // cached
    a[i] = at;
}

kernel void dividing(global uint *a) {
    uint i = get_global_id(0), x = a[i];
    for (uint k = 0; k < 300 + i % 2; k++)
        x = 0xffffffffu / (x | 1) + k; // dividing
    a[i] = x;
}

kernel void vectors(global float8 *a) {
    size_t i = get_global_id(0);
    float8 x = a[i];
    for (int k = 0; k < 600 + (int)i % 2; k++) x = fma(x, x, (float8)0.125f); // vectors
    a[i] = x;
}
