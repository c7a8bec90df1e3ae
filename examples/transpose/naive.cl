__kernel void transpose(__global float *out, __global const float *in, int side) {
    int column = get_global_id(0), row = get_global_id(1);
    out[column * side + row] = in[row * side + column];
}
