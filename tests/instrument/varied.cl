// Kernels of many shapes with one signature. `a` and `out` hold 16,384 floats, `index` 16,384 numbers below
// 1,024, and `n` is 64. The range is 256 work-items in groups of 64.
#define KERNEL(name) __kernel void name(__global float *out, __global const float *a, __global int *index, int n)
#define I ((int)get_global_id(0))
#define L ((int)get_local_id(0))

typedef struct {
    float x, y, z, mass;
} Body;

KERNEL(axpy) { out[I] += 2 * a[I]; }

KERNEL(gather) { out[I] = a[index[I]]; }

KERNEL(scatter) { out[index[I] * 4 + I / 64] = a[I]; }

KERNEL(guarded) {
    if (I >= 3 * n + 5)
        return;
    out[I] = a[I];
}

KERNEL(grid_stride) {
    for (int i = I; i < 1000; i += get_global_size(0))
        out[i] = a[i];
}

KERNEL(matrix_vector) {
    float sum = 0;
    for (int j = 0; j < n; j++)
        sum += a[I * n + j] * a[j];
    out[I] = sum;
}

KERNEL(tiled_product) {
    __local float left[8][8], right[8][9];
    int x = L % 8, y = L / 8;
    float sum = 0;
    for (int tile = 0; tile < 4; tile++) {
        left[y][x] = a[y * n + tile * 8 + x];
        right[y][x] = a[(tile * 8 + y) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 8; k++)
            sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[I] = sum;
}

KERNEL(reduction) {
    __local float sums[64];
    sums[L] = a[I] + a[I + 256];
    for (int step = 32; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (L < step)
            sums[L] += sums[L + step];
    }
    if (!L)
        out[get_group_id(0)] = sums[0];
}

KERNEL(scan) {
    __local int values[2][64];
    int side = 0;
    values[0][L] = index[I];
    for (int step = 1; step < 64; step *= 2, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        values[!side][L] = values[side][L] + (L >= step ? values[side][L - step] : 0);
    }
    out[I] = values[side][L];
}

KERNEL(sparse_rows) {
    for (int j = 0; j < index[I] % 9; ++j)
        out[I] += a[j] * a[index[I + j]];
}

KERNEL(binary_search) {
    int low = 0, high = 1000;
    while (low < high) {
        int middle = (low + high) / 2;
        if (a[middle] < a[I])
            low = middle + 1;
        else
            high = middle;
    }
    out[I] = low;
}

KERNEL(pointer_chase) {
    int at = I, steps = 0;
    do
        at = index[at];
    while (at % 3 && ++steps < 20);
    out[I] = at;
}

KERNEL(stencil) {
    int x = I % 16, y = I / 16;
    out[I] = a[I] + (x ? a[I - 1] : 0) + (x < 15 ? a[I + 1] : 0) + (y ? a[I - 16] : 0) + a[I + 16];
}

__constant float WEIGHTS[5] = {1, 4, 6, 4, 1};
KERNEL(convolution) {
    float sum = 0;
#pragma unroll
    for (int j = 0; j < 5; j++)
        sum += WEIGHTS[j] * a[I + j];
    out[I] = sum;
}

KERNEL(bodies) {
    __global const Body *body = (__global const Body *)a;
    for (int j = 0; j < 16; j++)
        out[I] += (body + j)->mass * (body[j].x - body[I].x);
}

KERNEL(vectors) { ((__global float4 *)out)[I] = ((__global const float4 *)a)[I] * ((__global const float2 *)a)[I / 2].xyxy; }

KERNEL(wide_vectors) { ((__global float16 *)out)[I] += (float16)(((__global const float8 *)a)[I], (float8)0); }

KERNEL(vector_calls) { vstore8((float8)(vload4(I, a), vload3(I, a), 1), I, out); }

KERNEL(narrow) {
    __global const uchar *bytes = (__global const uchar *)a;
    ((__global short *)out)[I] = bytes[3 * I] + bytes[3 * I + 2];
}

KERNEL(long_words) { ((__global long *)out)[I]++; }

KERNEL(moving_pointers) {
    __global const float *from = a + 8 * I;
    __global float *to = out + 8 * I;
    for (int left = index[I] % 8; left--;)
        *to++ = *from++;
}

KERNEL(short_circuits) { out[I] = (index[I] % 2 && a[I] > 50) || (index[I + 1] % 3 && a[I + 1] < 100); }

KERNEL(choices) {
    switch (index[I] % 5) {
    case 0:
        out[I] = a[I];
    case 1:
        out[I + 256]--;
        break;
    case 3:
        return;
    }
    out[I + 512] = 1;
}

KERNEL(jumps) {
    int j = 0;
    if (I % 2)
        goto middle;
    while (j < 6) {
        out[I] += 1;
        if (index[I + j] % 7 == 0)
            goto end;
    middle:
        if (a[j++] > 3)
            continue;
        out[I + 256] = j;
    }
    out[I + 512] = j;
end:;
}

float clamped(__global const float *a, int at, int n) {
    if (at < 0 || at >= n)
        return 0;
    return a[at];
}
float blurred(__global const float *a, int at, int n) { return clamped(a, at - 1, n) + clamped(a, at + 1, n); }
KERNEL(helpers) { out[I] = blurred(a, I, n) + blurred(a, 2 * I, 4 * n); }

void order(__local int *low, __local int *high) {
    if (*low > *high) {
        int kept = *low;
        *low = *high;
        *high = kept;
    }
}
KERNEL(sort) {
    __local int keys[128];
    keys[L] = index[I], keys[L + 64] = index[I + 256];
    for (int round = 0; round < 16; round++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (2 * L + round % 2 < 127)
            order(keys + 2 * L + round % 2, &keys[2 * L + round % 2 + 1]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[I] = keys[L];
}

KERNEL(private_table) {
    float own[8];
    for (int j = 0; j < 8; j++)
        own[j] = a[I + 256 * j];
    out[I] = own[index[I] % 8] + sizeof(a[0]);
}

KERNEL(unrolled_by_switch) {
    int left = index[I] % 7 + 1, at = 8 * I;
    switch (left % 2) {
        do {
        case 0:
            out[at++] = a[--left];
        case 1:
            out[at++] = a[--left];
        } while (left > 0);
    }
}
