// Two ways to transpose an n x n matrix. Both are launched in work-groups of TILE x TILE.
#define TILE 16

// Neighbouring work-items read neighbouring floats, but write a whole row apart.
__kernel void transpose_slow(__global float *out, __global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    out[x * n + y] = in[y * n + x];
}

// The work-group turns its tile round in local memory, so that it reads rows and writes rows.
// The two spare columns spread a column of the tile over the banks of local memory.
__kernel void transpose_mended(__global float *out, __global const float *in, int n) {
    __local float tile[TILE][TILE + 2];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    tile[y][x] = in[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * n + top + x] = tile[x][y];
}
