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

/* It reads the same 2 KiB over and over. No load waits for another, so even on a shared core each is
 * far faster than a miss. */
kernel void cached(volatile global uint *a) {
    uint i = get_global_id(0), sum = i;
    volatile global uint *b = a + 4096 + i % 128;
    for (uint k = 0; k < 200 + i % 2; k++) sum += b[k] ^ b[k + 50] ^ b[k + 100] ^ b[k + 150]; // cached
    a[i] = sum;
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
