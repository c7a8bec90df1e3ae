__kernel void transpose(__global float *out, __global const float *in, int side) {
    __local float tile[32][32];
    int across = get_local_id(0), down = get_local_id(1);
    int first_column = get_group_id(0) * 32, first_row = get_group_id(1) * 32;
    tile[down][across] = in[(first_row + down) * side + first_column + across];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(first_column + down) * side + first_row + across] = tile[across][down];
}
