#include "sizes.h"

__kernel void light(__global float *data) {
    data[get_global_id(0)] = sqrt(data[get_global_id(0)]);
}

/* Volatile keeps the order, so all 16 * VECTORS floats are live at once. */
__kernel void heavy(__global volatile float16 *data) {
    float16 kept[VECTORS];
    data += get_global_id(0) * VECTORS;
#pragma unroll
    for (int i = 0; i < VECTORS; i++) kept[i] = data[i];
#pragma unroll
    for (int i = 0; i < VECTORS; i++) data[i] = kept[VECTORS - 1 - i];
}

__kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void tiled(__global float *data, __local float *extra) {
    __local volatile float tile[TILE];
    size_t at = get_local_id(0);
    tile[at] = tile[TILE - 1 - at] = extra[at] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[63 - at] + extra[at ^ 1];
}
