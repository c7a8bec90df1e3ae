__kernel void matvec(__global float *y, __global const float *a, __global const float *x, int n) {
    int column = get_global_id(0);
    y[column] = 0.0f;
    for (int row = 0; row < n; row++)
        y[column] += a[row * n + column] * x[row];
}
