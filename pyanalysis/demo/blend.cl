// Two ways to blend one square picture into another. Both give the same result.

// Neighbouring work-items differ in x, so this puts their pixels a whole row apart.
__kernel void blend_slow(__global float *out, __global const float *a, __global const float *b, int side) {
    size_t x = get_global_id(0), y = get_global_id(1);
    size_t pixel = x * side + y;
    out[pixel] = 0.25f * a[pixel] + 0.75f * b[pixel];
}

// With x and y exchanged, neighbouring work-items take neighbouring pixels.
__kernel void blend_fixed(__global float *out, __global const float *a, __global const float *b, int side) {
    size_t x = get_global_id(0), y = get_global_id(1);
    size_t pixel = y * side + x;
    out[pixel] = 0.25f * a[pixel] + 0.75f * b[pixel];
}
