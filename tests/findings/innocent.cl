// Each kernel looks as if it had a fault, and could not follow that fault's advice.
#define I get_global_id(0)
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

kernel void shade(global float *out, global const float *in, int n) {
    float x = in[I], sum = 0;
    for (int k = 0; k < n; k++, x += 0.01f)
        sum += pow(x, 2.2f) * fmin(x, 4.0f); /* It was
        pow(x, 2) once. */
    out[I] = sum;
}

kernel void slow_half(global half *out, global const float *in, int n) {
    for (int k = 0; k < n; k++)
        vstore_half(tgamma(in[I] + k * 0.01f), I * n + k, out);
}

kernel void shared_factor(global uint *out, global const uint *in, int n) {
    for (int k = 0; k < n; k++) {
        uint a = in[I] * 2654435761u | 1, b = in[I + k] * 40503u;
        while (b) {
            uint rest = a % b;
            a = b, b = rest;
        }
        out[I] += a;
    }
}

kernel void sum_as_built(global float *out, global const float *in, int n) {
    REAL sum = 0, x = in[I];
    for (int k = 0; k < 8 * n; k++)
        sum = sum * x + 0.5;
    out[I] = sum;
}

kernel void small_histogram(global uint *out, global const uint *in, int n) {
    uint bins[16] = {0};
    for (int k = 0; k < 64 * n; k++)
        bins[k * n >> 20] += 1;
    out[I] = bins[in[I] & 1];
}

kernel void smooth(global float *out, global const float *in, int n) {
    float y = 0;
    for (int k = 4 * n * I; k < 4 * n * (I + 1); k++)
        y = y * y * 0.1f + 0.5f * in[k];
    out[I] = y;
}

kernel void scan(global float *out, global const float *in, int n) {
    float y = 0;
    for (int k = 4 * n * I; k < 4 * n * (I + 1); k++) {
        y += in[k] * in[k];
        out[k] = y;
    }
}

kernel void pairwise(global float *out, global const float *in, int n) {
    local float rows[32][32];
    rows[get_local_id(0)][0] = in[I];
    barrier(CLK_LOCAL_MEM_FENCE);
    float pull = 0;
    for (int k = 0; k < 8 * n; k++) pull += rows[get_local_id(0)][0] * k; // pairwise
    out[I] = pull;
}

kernel void sum_area(global float *out, global const float *in, int n) {
    local float parts[32];
    float area = 0;
    for (int k = 4 * n * I; k < 4 * n * (I + 1); k++) {
        float x = k * 1e-6f;
        area += x * (1 - x);
    }
    parts[get_local_id(0)] = area;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[I] = parts[31 - get_local_id(0)];
}

float logistic(float x) { return 3.7f * x * (1 - x); }

kernel void settle(global float *out, global const float *in, int n) {
    local float parts[32];
    float x = in[I];
    for (int k = 0; k < 8 * n; k++)
        x = logistic(x);
    parts[get_local_id(0)] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[I] = parts[31 - get_local_id(0)];
}

float uniform(uint *state) {
    *state = *state * 1664525u + 1013904223u;
    return (*state >> 8) * 0x1p-24f;
}

kernel void sample_at_random(global float *out, global const float *in, int n) {
    local float parts[32];
    uint seed = I;
    float area = 0;
    for (int k = 0; k < 8 * n; k++) {
        float x = uniform(&seed);
        area += x * (1 - x) / (3 + x);
    }
    parts[get_local_id(0)] = area;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[I] = parts[31 - get_local_id(0)];
}

kernel void compact(global uint *out, global const uint *in, int n) {
    local uint count;
    if (get_local_id(0) == 0)
        count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < n; k++)
        if (in[I * n + k] & 1)
            out[get_group_id(0) * 32 * n + atomic_inc(&count)] = I * n + k;
}

kernel void squares(global float *out, global const float *in, int n) {
    float y = 0, apart;
    for (int k = 4 * n * I; k < 4 * n * (I + 1); k++) {
        apart = in[k] - 0.5f;
        y = y + apart * apart;
    }
    out[I] = y;
}

kernel void select_odd(global uint *out, global const uint *in, int n) {
    for (int k = 0; k < n; k++)
        if (in[I * n + k] & 1)
            out[1 + atomic_inc(out)] = k;
}

kernel void bell(global float *out, global const float *in, int n) {
    float x = exp(-pow(in[I], 2)); // exponential
    x = pow(x, 2) / n; // quotient
    out[I] = pow(x, 3) + pow(fmax(x, 1), 2); // powers
}

kernel void neighbours(global float *out, global const float *in, int n) {
    local float part[64];
    int l = get_local_id(0);
    part[l] = in[I];
    for (int k = 0; k < 4; k++) {
        SYNC();
        float before = 0;
        if (l >= 4)
            before = sin(part[l - 4]);
        SYNC();
        part[l] += before;
    }
    out[I] = part[l];
}

kernel void exchange(global float *out, global const float *in, int n) {
    for (int k = 0; k < n; k++) {
        out[I] += in[I + k];
        SYNC();
    }
}
