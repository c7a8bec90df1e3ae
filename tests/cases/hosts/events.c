/* Ways to order commands and to learn that they have ended. */
#include "case.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

static sem_t done;

static void open_gate(cl_event event, cl_int status, void *gate) {
    (void)event, (void)status;
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
}

static void post(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    sem_post(&done);
}

static void gated(void) {
    prepare();
    cl_event gate = new_gate();
    launch_on(host.queue, add, gate, NULL);
    launch(2);
    CHECK(clFlush(host.queue));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    SHOW(first_of(buffer));
}

static void gated_by_callback(void) {
    prepare();
    cl_command_queue other = host_queue(&host, 0);
    cl_event gate = new_gate(), trigger = NULL;
    launch_on(host.queue, add, gate, NULL);
    launch(1);
    launch_on(other, adder(zeros(), 1), NULL, &trigger);
    CHECK(clSetEventCallback(trigger, CL_COMPLETE, open_gate, gate));
    CHECK(clFinish(other));
    SHOW(first_of(buffer));
}

static void gate_fails(void) {
    prepare();
    cl_event gate = new_gate(), event = NULL;
    launch_on(host.queue, add, gate, &event);
    CHECK(clSetUserEventStatus(gate, -1000));
    SHOW(clWaitForEvents(1, &event));
    SHOW(status_of(event) < 0);
}

static void polls(void) {
    prepare();
    for (int i = 0; i < 20; i++) {
        cl_event event = NULL;
        launch_on(host.queue, add, NULL, &event);
        CHECK(clFlush(host.queue));
        while (status_of(event) != CL_COMPLETE) {
            usleep(100);
        }
        CHECK(clReleaseEvent(event));
    }
}

static void launch_and_await_callback(void) {
    cl_event event = NULL;
    launch_on(host.queue, add, NULL, &event);
    CHECK(clSetEventCallback(event, CL_COMPLETE, post, NULL));
    CHECK(clReleaseEvent(event));
    CHECK(clFlush(host.queue));
    sem_wait(&done);
}

static void calls_back(void) {
    prepare();
    for (int i = 0; i < 20; i++) {
        launch_and_await_callback();
    }
}

/* Learns that the launches have ended without asking OpenCL: by watching the memory that a read fills. */
static void sleeps(void) {
    static volatile int value;
    prepare();
    launch(20);
    CHECK(clEnqueueReadBuffer(host.queue, buffer, CL_FALSE, 0, sizeof value, (int *)&value, 0, NULL, NULL));
    CHECK(clFlush(host.queue));
    while (!value) {
        usleep(1000);
    }
    usleep(100000);
    SHOW(value);
}

static long resident_kib(void) {
    long kib = -1;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) {
        sscanf(line, "RssAnon: %ld", &kib);
    }
    fclose(status);
    return kib;
}

/* `detail` rounds of 100 launches and 900 other calls. It prints its heap's growth after the first tenth. */
static void never_finishes(void) {
    prepare();
    long rounds = atol(detail), before = 0;
    for (long round = 0; round < rounds; round++) {
        before = round == rounds / 10 ? resident_kib() : before;
        for (int amount = 0; amount < 900; amount++) {
            CHECK(clSetKernelArg(add, 1, sizeof amount, &amount));
        }
        launch(99);
        launch_and_await_callback();
    }
    printf("%ld\n", resident_kib() - before);
}

static void call_from_callback(cl_event event, cl_int status, void *queue) {
    (void)status;
    cl_command_type type = 0;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    CHECK(clFlush(queue));
    sem_post(&done);
}

static void *busy_thread(void *idle_queue) {
    cl_command_queue queue = host_queue(&host, 0);
    cl_mem memory = zeros();
    cl_kernel kernel = adder(memory, 1);
    for (int i = 0; i < 100; i++) {
        cl_event event = NULL;
        launch_on(queue, kernel, NULL, &event);
        CHECK(clSetEventCallback(event, CL_COMPLETE, call_from_callback, idle_queue));
        CHECK(clReleaseEvent(event));
    }
    CHECK(clFinish(queue));
    CHECK(first_of(memory) - 100);
    return NULL;
}

static void threads(void) {
    prepare();
    pthread_t all[16];
    cl_command_queue idle_queue = host_queue(&host, 0);
    for (size_t i = 0; i < COUNT(all); i++) {
        pthread_create(&all[i], NULL, busy_thread, idle_queue);
    }
    for (size_t i = 0; i < COUNT(all); i++) {
        pthread_join(all[i], NULL);
    }
    for (size_t i = 0; i < 100 * COUNT(all); i++) {
        sem_wait(&done);
    }
}

static void *brief_thread(void *data) {
    size_t size = 0;
    CHECK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    return data;
}

/* Prints its heap's growth, and how many descriptors and mappings it has. */
static void short_threads(void) {
    prepare();
    long before = resident_kib();
    for (int i = 0; i < 10000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief_thread, NULL);
        pthread_join(thread, NULL);
    }
    printf("%ld\n", resident_kib() - before);
    fflush(stdout);
    CHECK(system("ls /proc/$PPID/fd | wc -l; wc -l </proc/$PPID/maps"));
}

/* Waits for the last queue alone, and is killed. In the second round, every other queue is a new one. */
static void chain_of_queues(void) {
    cl_command_queue queues[150];
    prepare();
    for (int round = 0; round < 2; round++) {
        cl_event last = NULL;
        for (size_t i = 0; i < COUNT(queues); i++) {
            if (round && i % 2)
                CHECK(clReleaseCommandQueue(queues[i]));
            if (!round || i % 2)
                queues[i] = clCreateCommandQueue(host.context, host.device, 0, NULL);
            cl_event gate = last;
            launch_on(queues[i], add, gate, &last);
            CHECK(clFlush(queues[i]));
            if (gate)
                CHECK(clReleaseEvent(gate));
        }
        CHECK(clWaitForEvents(1, &last));
        CHECK(clReleaseEvent(last));
    }
    raise(SIGKILL);
}

__attribute__((constructor)) static void start(void) {
    sem_init(&done, 0, 0);
}

MAIN(CASE(gated), CASE(gated_by_callback), CASE(gate_fails), CASE(polls), CASE(calls_back), CASE(sleeps),
     CASE(never_finishes), CASE(threads), CASE(short_threads), CASE(chain_of_queues))
