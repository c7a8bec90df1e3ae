// The kernels of tests/data/kernels.cl as CUDA, for Nsight Compute, launched as known.py launches them.
#define __kernel extern "C" __global__
#define AXIS(name, axis) ((size_t)((axis) == 0 ? name.x : name.y))
#define get_local_id(axis) AXIS(threadIdx, axis)
#define get_group_id(axis) AXIS(blockIdx, axis)
#define get_global_id(axis) (get_group_id(axis) * AXIS(blockDim, axis) + get_local_id(axis))
#define barrier(fence) __syncthreads()
#define __local __shared__
#define __global
#include "../data/kernels.cl"

#undef PITCH
#define PITCH 33
#define copy_offset unused_1
#define copy_stride unused_2
#define broadcast unused_3
#define transpose unused_4
#define stencil unused_5
#define transpose_tiled transpose_padded
#include "../data/kernels.cl"
#undef copy_offset
#undef copy_stride
#undef transpose
#undef transpose_tiled

// Leaves the cache as clprof does before a pass.
__kernel void evict(uint4 *zeros) {
    const uint4 chunk = zeros[get_global_id(0)];
    if (chunk.x | chunk.y | chunk.z | chunk.w)
        zeros[0].x = 0;
}

static void flush() {
    static uint4 *zeros;
    int cache_bytes = 0;
    cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0);
    if (!zeros && cudaMalloc(&zeros, 4L * cache_bytes) == cudaSuccess)
        cudaMemset(zeros, 0, 4L * cache_bytes);
    evict<<<4L * cache_bytes / sizeof(uint4) / 256, 256>>>(zeros);
}

int main() {
    const int items = 1 << 24, side = 4096;
    float *out, *in;
    cudaMalloc(&out, 2 * sizeof(float) * items);
    cudaMalloc(&in, 2 * sizeof(float) * items);
    // Nsight Compute sets itself up at the first kernel that it profiles, which dirties the cache.
    copy_offset<<<1, 256>>>(out, in, 0);
    flush();
    copy_offset<<<items / 256, 256>>>(out, in, 0);
    flush();
    copy_offset<<<items / 256, 256>>>(out, in, 1);
    flush();
    copy_stride<<<items / 256, 256>>>(out, in, 2);
    flush();
    transpose<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(out, in, side);
    flush();
    transpose_tiled<<<dim3(side / 32, side / 32), dim3(32, 32)>>>(out, in, side);
    flush();
    transpose_padded<<<dim3(side / 32, side / 32), dim3(32, 32)>>>(out, in, side);
    return cudaDeviceSynchronize() != cudaSuccess;
}
