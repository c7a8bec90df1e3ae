__kernel void moments(__global float *sum, __global float *squares, __global const float *x, int n) {
    int row = get_global_id(0);
    sum[row] = squares[row] = 0.0f;
    for (int i = 0; i < n; i++) {
        sum[row] += x[row * n + i];
        squares[row] += x[row * n + i] * x[row * n + i];
    }
}
