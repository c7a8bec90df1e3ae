/* Reads launches from stdin, and prints what NVIDIA's calculator makes of each. */
#include <cuda_occupancy.h>
#include <stdio.h>

int main(void) {
    cudaOccDeviceProp gpu = {
        .maxThreadsPerBlock = 1024, .warpSize = 32, .sharedMemPerBlock = 49152, .numSms = 1};
    cudaOccFuncAttributes kernel = {.maxThreadsPerBlock = 1024, .numBlockBarriers = 1};
    const cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    int size = 0;
    while (scanf("%d %d %d %d %d %zu %zu %d %d %zu", &gpu.computeMajor, &gpu.computeMinor,
                 &gpu.maxThreadsPerMultiprocessor, &gpu.regsPerMultiprocessor, &gpu.regsPerBlock,
                 &gpu.sharedMemPerMultiprocessor, &gpu.reservedSharedMemPerBlock, &size, &kernel.numRegs,
                 &kernel.sharedSizeBytes) == 10) {
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, size, 0))
            return 1;
        printf("%d %u\n", result.activeBlocksPerMultiprocessor, result.limitingFactors);
    }
    return 0;
}
