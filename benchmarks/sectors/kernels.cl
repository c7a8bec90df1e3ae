// Kernels of many shapes, for holding modelled sectors against a GPU's counters.

#define GID ((int)get_global_id(0))
#define LID ((int)get_local_id(0))

__kernel void saxpy(__global float *y, __global const float *x) { y[GID] += 2.0f * x[GID]; }

__kernel void daxpy_offset(__global double *y, __global const double *x) { y[GID] += 2.0 * x[GID + 1]; }

__kernel void scale_float4(__global float4 *out, __global const float4 *in) { out[GID] = 2.0f * in[GID]; }

__kernel void scale_float8(__global float8 *out, __global const float8 *in) { out[GID] = 2.0f * in[GID]; }

__kernel void scale_vload4(__global float *out, __global const float *in) {
    vstore4(2.0f * vload4(GID, in), GID, out);
}

__kernel void rgb_to_grey(__global uchar *grey, __global const uchar *rgb) {
    grey[GID] = (77 * rgb[3 * GID] + 150 * rgb[3 * GID + 1] + 29 * rgb[3 * GID + 2]) >> 8;
}

typedef struct {
    float x, y, z, mass, charge;
} Particle;

__kernel void struct_fields(__global float *out, __global const Particle *particles) {
    out[GID] = particles[GID].x * particles[GID].y + particles[GID].mass;
}

__kernel void vector_components(__global float *out, __global const float4 *in) {
    out[GID] = in[GID].x * in[GID].y + in[GID].z * in[GID].w;
}

__kernel void transpose(__global float *out, __global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    out[x * n + y] = in[y * n + x];
}

__kernel void stencil_2d(__global float *out, __global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1), at = y * n + x;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        out[at] = in[at] + 0.25f * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n]);
}

__kernel void stencil_3d(__global float *out, __global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), at = (z * n + y) * n + x;
    if (min(x, min(y, z)) > 0 && max(x, max(y, z)) < n - 1)
        out[at] = in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n];
}

__kernel void convolve_5x5(__global float *out, __global const float *in, __constant float *weights, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int j = -2; j <= 2; j++)
        for (int i = -2; i <= 2; i++)
            sum += weights[5 * j + i + 12] * in[clamp(y + j, 0, n - 1) * n + clamp(x + i, 0, n - 1)];
    out[y * n + x] = sum;
}

float sum_group(__local float *partial, float own) {
    partial[LID] = own;
    for (int width = get_local_size(0) / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LID < width)
            partial[LID] += partial[LID + width];
    }
    return partial[0];
}

__kernel void reduce_strided(__global float *sums, __global const float *in, int n) {
    __local float partial[256];
    float own = 0;
    for (int i = GID; i < n; i += get_global_size(0))
        own += in[i];
    float sum = sum_group(partial, own);
    if (LID == 0)
        sums[get_group_id(0)] = sum;
}

__kernel void reduce_chunked(__global float *sums, __global const float *in, int chunk) {
    __local float partial[256];
    float own = 0;
    for (int i = 0; i < chunk; i++)
        own += in[GID * chunk + i];
    float sum = sum_group(partial, own);
    if (LID == 0)
        sums[get_group_id(0)] = sum;
}

__kernel void gemv_rows(__global float *y, __global const float *a, __global const float *x, int n) {
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[GID * n + k] * x[k];
    y[GID] = sum;
}

__kernel void gemm_naive(__global float *c, __global const float *a, __global const float *b, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

__kernel void gemm_tiled(__global float *c, __global const float *a, __global const float *b, int n) {
    __local float left[16][16], right[16][16];
    int x = get_global_id(0), y = get_global_id(1), i = get_local_id(0), j = get_local_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[j][i] = a[y * n + start + i];
        right[j][i] = b[(start + j) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += left[j][k] * right[k][i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[y * n + x] = sum;
}

// In the manner of CLBlast: vector loads into local tiles of 64 x 16, and 4 x 4 results in each work-item.
__kernel void gemm_blocked(__global float4 *c, const __global float4 *restrict a,
                           const __global float4 *restrict b, int n) {
    __local float4 left[16][16], right[16][16];
    int x = get_global_id(0), y = get_global_id(1), i = get_local_id(0), j = get_local_id(1), row = n / 4;
    float4 sums[4] = {0, 0, 0, 0};
    for (int start = 0; start < n; start += 16) {
        left[j][i] = a[(start + j) * row + x];
        right[j][i] = b[(start + j) * row + get_group_id(1) * 16 + i];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int k = 0; k < 16; k++) {
            float4 u = left[k][i], v = right[k][j];
            sums[0] += u * v.x;
            sums[1] += u * v.y;
            sums[2] += u * v.z;
            sums[3] += u * v.w;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int k = 0; k < 4; k++)
        c[(4 * y + k) * row + x] = sums[k] + 0.5f * c[(4 * y + k) * row + x];
}

__kernel void gather(__global float *out, __global const float *in, __global const int *index) {
    out[GID] = in[index[GID]];
}

__kernel void scatter(__global float *out, __global const float *in, __global const int *index) {
    out[index[GID]] = in[GID];
}

__kernel void spmv_csr(__global float *y, __global const float *values, __global const int *columns,
                       __global const int *starts, __global const float *x) {
    int end = starts[GID + 1];
    float sum = 0;
    for (int k = starts[GID]; k < end; k++)
        sum += values[k] * x[columns[k]];
    y[GID] = sum;
}

__kernel void spmv_csr_wave(__global float *y, __global const float *values, __global const int *columns,
                            __global const int *starts, __global const float *x) {
    int row = GID / 32, end = starts[row + 1];
    float sum = 0;
    for (int k = starts[row] + GID % 32; k < end; k += 32)
        sum += values[k] * x[columns[k]];
    y[GID] = sum;
}

__kernel void spmv_ell(__global float *y, __global const float *values, __global const int *columns,
                       __global const float *x, int width) {
    float sum = 0;
    for (int k = 0, at = GID; k < width; k++, at += get_global_size(0))
        sum += values[at] * x[columns[at]];
    y[GID] = sum;
}

__kernel void histogram(__global int *bins, __global const int *keys) { atomic_inc(&bins[keys[GID] % 4096]); }

__kernel void bitonic_step(__global float *data, int distance) {
    int low = 2 * GID - GID % distance;
    float a = data[low], b = data[low + distance];
    if (a > b) {
        data[low] = b;
        data[low + distance] = a;
    }
}

__kernel void n_body(__global float4 *force, __global const float4 *bodies, int n) {
    float4 own = bodies[GID], sum = 0;
    for (int k = 0; k < n; k++) {
        float4 apart = bodies[k] - own;
        sum += apart * rsqrt(dot(apart, apart) + 0.01f);
    }
    force[GID] = sum;
}

__kernel void repeated_load(__global float *out, __global const float *in) {
    out[GID] = in[GID] * in[GID] + in[GID];
}

__kernel void sum_in_memory(__global float *restrict out, __global const float *restrict in, int rows) {
    for (int k = 0; k < rows; k++)
        out[GID] += in[k * get_global_size(0) + GID];
}

__constant float taps[8] = {0.1f, 0.2f, 0.3f, 0.4f, 0.5f, 0.6f, 0.7f, 0.8f};

__kernel void filter_by_table(__global float *out, __global const float *in, int count) {
    float sum = 0;
    for (int k = 0; k < count; k++)
        sum += taps[k] * in[GID + k];
    out[GID] = sum;
}
