/* What the application may do while a checkpoint is on its way to the disk. */
#include "case.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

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

static void gate_fails_before_two(void) {
    prepare();
    cl_kernel twice = host_kernel(program, "twice");
    CHECK(clSetKernelArg(twice, 0, sizeof buffer, &buffer));
    cl_event gate = new_gate();
    launch_on(host.queue, add, gate, &awaited);
    launch_on(host.queue, twice, NULL, NULL);
    CHECK(clSetUserEventStatus(gate, CL_OUT_OF_RESOURCES));
    SHOW(clWaitForEvents(1, &awaited));
    SHOW(clFinish(host.queue));
}

/* The first launch goes on only once the second has ended. */
static void overtakes(void) {
    prepare();
    cl_command_queue queue = host_queue(&host, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_kernel twice = host_kernel(program, "twice");
    cl_mem other = host_buffer(&host, LARGE_BYTES / 64, calloc(1, LARGE_BYTES / 64));
    CHECK(clSetKernelArg(twice, 0, sizeof other, &other));
    cl_event gate = new_gate();
    launch_on(queue, add, gate, NULL);
    launch_on(queue, twice, NULL, &awaited);
    alarm(60);
    CHECK(clWaitForEvents(1, &awaited));
    cl_command_type type = 0;
    CHECK(clGetEventInfo(awaited, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    SHOW(type);
    CHECK(clReleaseEvent(awaited));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    SHOW(first_of(buffer));
}

/* Here the application's event is one that the checkpoint holds too. */
static void event_count_after_polling(void) {
    prepare();
    cl_uint references = 0;
    cl_command_queue queue = host_queue(&host, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    launch_on(queue, large_adder(), NULL, &awaited);
    CHECK(clFlush(queue));
    await_by_polling(awaited);
    CHECK(clGetEventInfo(awaited, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL));
    raise(SIGKILL);
}

/* Tells whether the layer reads the snapshots while the application could be inside the driver. */
static void busy_after_launch(void) {
    prepare();
    launch(1);
    CHECK(clFlush(host.queue));
    usleep(200000);
    printf("early: %d\n", system("ls \"$CLPROF_OUTPUT\"/*/snapshots* >/dev/null 2>&1") == 0);
    SHOW(first_of(buffer));
}

static rlim_t mapped_bytes(const char *key) {
    char text[4096] = "";
    fread(text, 1, sizeof text - 1, fopen("/proc/self/status", "r"));
    return strtoull(strstr(text, key) + strlen(key), NULL, 10) << 10;
}

/* The detail is "v" or "d" as for ulimit, then how many MiB the limit leaves. */
static void limited(void) {
    prepare();
    cl_kernel kernel = large_adder();
    int resource = detail[0] == 'v' ? RLIMIT_AS : RLIMIT_DATA;
    rlim_t bytes = mapped_bytes(detail[0] == 'v' ? "VmSize:" : "VmData:") + (atol(detail + 1) << 20);
    CHECK(setrlimit(resource, &(struct rlimit){bytes, bytes}));
    launch_on(host.queue, kernel, NULL, NULL);
    SHOW(malloc((atol(detail + 1) << 20) / 2) != NULL);
    SHOW(clFinish(host.queue));
}

/* The detail is a key of /proc/self/status. */
static void mapped_after_waiting(void) {
    prepare();
    launch(1);
    CHECK(clFinish(host.queue));
    printf("%lu\n", (unsigned long)mapped_bytes(detail));
}

MAIN(CASE(cancelled), CASE(counts_after_polling), CASE(gate_fails_before_two), CASE(busy_after_launch),
     CASE(overtakes), CASE(event_count_after_polling), CASE(limited), CASE(mapped_after_waiting))
