/* The layer's budget beside a made-up GPU. Takes its memory, a launch's memory and a number of launches that
 * wait at once, the sizes in GiB. Prints how many of them get room. */
#include "checkpoint/budget.h"

#include <stdio.h>
#include <stdlib.h>

static cl_ulong device_bytes;
static uint64_t launch_bytes;

uint64_t objects_memory_bytes(void) {
    return launch_bytes;
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *used) {
    (void)device, (void)name, (void)size, (void)used;
    *(cl_ulong *)value = device_bytes;
    return CL_SUCCESS;
}

int main(int count, char **words) {
    (void)count;
    device_bytes = strtoull(words[1], NULL, 10) << 30;
    launch_bytes = strtoull(words[2], NULL, 10) << 30;
    struct route route = {.cl.clGetDeviceInfo = device_info};
    struct region region = {.bytes = launch_bytes};
    int reserved = 0;
    budget_start();
    for (int left = atoi(words[3]); left > 0; left--) {
        struct capture capture = {
            .route = &route, .region_count = 1, .regions = &region, .footprint_bytes = launch_bytes};
        reserved += budget_reserve_shadows(&capture);
    }
    printf("%d", reserved);
}
