/* Functions that hosts fetch by name. */
#include "driver.h"

double clAnswerTEST(int a, double b, long c, long d, long e, long f, long g, long h, float i) {
    return a + b + (double)(c + d + e + f + g + h) + i;
}

static double second_answer(int a, double b, long c, long d, long e, long f, long g, long h, float i) {
    return -clAnswerTEST(a, b, c, d, e, f, g, h, i);
}

/* A semaphore is the event of its last signal. */
struct _cl_semaphore_khr {
    cl_event signalled;
};

static cl_semaphore_khr create_semaphore(cl_context context, const cl_semaphore_properties_khr *properties,
                                         cl_int *error) {
    (void)context, (void)properties;
    if (error) {
        *error = CL_SUCCESS;
    }
    return calloc(1, sizeof(struct _cl_semaphore_khr));
}

static cl_semaphore_khr refuse_semaphore(cl_context context, const cl_semaphore_properties_khr *properties,
                                         cl_int *error) {
    (void)context, (void)properties;
    if (error) {
        *error = CL_INVALID_DEVICE;
    }
    return NULL;
}

static cl_int signal_semaphore(cl_command_queue queue, cl_uint count, const cl_semaphore_khr *semaphores,
                               const cl_semaphore_payload_khr *payloads, cl_uint waits,
                               const cl_event *wait_list, cl_event *event) {
    (void)payloads;
    if (count != 1) {
        return CL_INVALID_VALUE;
    }
    cl_int error =
        pocl_functions.clEnqueueMarkerWithWaitList(queue, waits, wait_list, &semaphores[0]->signalled);
    return error ? error : pocl_functions.clEnqueueMarkerWithWaitList(queue, 0, NULL, event);
}

static cl_int wait_semaphore(cl_command_queue queue, cl_uint count, const cl_semaphore_khr *semaphores,
                             const cl_semaphore_payload_khr *payloads, cl_uint waits,
                             const cl_event *wait_list, cl_event *event) {
    (void)payloads;
    if (count != 1) {
        return CL_INVALID_VALUE;
    }
    cl_int error = pocl_functions.clEnqueueBarrierWithWaitList(queue, 1, &semaphores[0]->signalled, NULL);
    pocl_functions.clReleaseEvent(semaphores[0]->signalled);
    return error ? error : pocl_functions.clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
}

static cl_int release_semaphore(cl_semaphore_khr semaphore) {
    free(semaphore);
    return CL_SUCCESS;
}

void *extension_function(const char *name, bool second_platform) {
    static const struct {
        const char *name;
        void *on_first, *on_second;
    } functions[] = {
        {"clAnswerTEST", clAnswerTEST, second_answer},
        {"clCreateSemaphoreWithPropertiesKHR", create_semaphore, refuse_semaphore},
        {"clEnqueueSignalSemaphoresKHR", signal_semaphore, NULL},
        {"clEnqueueWaitSemaphoresKHR", wait_semaphore, NULL},
        {"clReleaseSemaphoreKHR", release_semaphore, NULL},
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (strcmp(name, functions[i].name) == 0) {
            return second_platform ? functions[i].on_second : functions[i].on_first;
        }
    }
    void *shared = sharing_function(name);
    return second_platform ? NULL : shared ? shared : vendor_function(name);
}
