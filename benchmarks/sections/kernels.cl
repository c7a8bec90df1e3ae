kernel void saxpy(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    out[i] += 2.0f * in[i];
}

kernel void multiply(global float *out, global const float *in) {
    size_t column = get_global_id(0), row = get_global_id(1), n = get_global_size(0);
    float sum = 0;
    for (size_t k = 0; k < n; k++)
        sum += in[row * n + k] * in[k * n + column];
    out[row * n + column] = sum;
}

kernel void reduce(global float *out, global const float *in) {
    local float sums[64];
    size_t item = get_local_id(0);
    sums[item] = in[get_global_id(0)];
    for (size_t width = 32; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < width)
            sums[item] += sums[item + width];
    }
    if (item == 0)
        out[get_group_id(0)] = sums[0];
}

kernel void waves(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    float phase = sin(in[i]);
    out[i] = pow(phase + 2.0f, in[i]);
}
