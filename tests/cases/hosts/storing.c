/* What the application may do while a checkpoint is on its way to the disk. */
#include "case.h"

#include <pthread.h>
#include <signal.h>

/* Enough that storing it takes a while. */
enum { LARGE_BYTES = 64 << 20 };

static cl_kernel large_adder(void) {
    return adder(host_buffer(&host, LARGE_BYTES, calloc(1, LARGE_BYTES)), 1);
}

static void await_by_polling(cl_event event) {
    while (status_of(event) != CL_COMPLETE) {
        usleep(100);
    }
}

static cl_event awaited;
static int has_waited;

/* The launch has ended, so the driver's wait returns without reaching a cancellation point. */
static void *wait_while_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    CHECK(clWaitForEvents(1, &awaited));
    has_waited = 1;
    pthread_testcancel();
    return unused;
}

static void cancelled(void) {
    prepare();
    launch_on(host.queue, large_adder(), NULL, &awaited);
    CHECK(clFlush(host.queue));
    await_by_polling(awaited);
    pthread_t waiter;
    pthread_create(&waiter, NULL, wait_while_cancelled, NULL);
    pthread_join(waiter, NULL);
    SHOW(has_waited);
}

static void counts_after_polling(void) {
    prepare();
    cl_uint references = 0;
    launch_on(host.queue, large_adder(), NULL, &awaited);
    CHECK(clFlush(host.queue));
    await_by_polling(awaited);
    CHECK(clGetContextInfo(host.context, CL_CONTEXT_REFERENCE_COUNT, sizeof references, &references, NULL));
    raise(SIGKILL);
}

MAIN(CASE(cancelled), CASE(counts_after_polling))
