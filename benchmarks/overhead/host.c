/* The loops that overhead is measured on. Prints the nanoseconds of one turn, by the wall and on the CPU.
 *
 *     host clock TURNS               two readings of the clock
 *     host calls TURNS THREADS       one clSetKernelArg, on a kernel of each thread's own
 *     host launches TURNS            clGetKernelInfo, five clSetKernelArg and a tiny launch
 *     host floor TURNS               the same, with the least that timing every launch takes
 *     host sparse TURNS              the floor for one launch in 32
 *     host clocked TURNS             the floor, and the least that timing every call takes
 */
#define _GNU_SOURCE
#include "host.h"

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

enum { FINISH_EVERY = 1000, SPARSELY = 32, MAX_THREADS = 64 };

static const char SOURCE[] =
    "kernel void tiny(global float *a, global const float *b, int n, float x, float y) {\n"
    "    if (get_global_id(0) < n) a[get_global_id(0)] = b[get_global_id(0)] * x + y;\n"
    "}\n";

typedef struct {
    double wall_ns;
    double cpu_ns;
} Times;

static Host host;
static cl_program program;
static long turns;
static pthread_barrier_t ready;
static bool times_calls;

static double read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static Times times_since(Times start, clockid_t cpu_clock) {
    return (Times){read_ns(CLOCK_MONOTONIC) - start.wall_ns, read_ns(cpu_clock) - start.cpu_ns};
}

static Times clock_loop(void) {
    Times start = times_since((Times){0}, CLOCK_THREAD_CPUTIME_ID);
    struct timespec now;
    for (long turn = 0; turn < 2 * turns; turn++) {
        clock_gettime(CLOCK_MONOTONIC, &now);
    }
    return times_since(start, CLOCK_THREAD_CPUTIME_ID);
}

static void *call_loop(void *times) {
    cl_kernel kernel = host_kernel(program, "tiny");
    pthread_barrier_wait(&ready);
    Times start = times_since((Times){0}, CLOCK_THREAD_CPUTIME_ID);
    for (int turn = 0; turn < turns; turn++) {
        CHECK(clSetKernelArg(kernel, 2, sizeof turn, &turn));
    }
    *(Times *)times = times_since(start, CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

static Times call_loops(int count) {
    pthread_t threads[MAX_THREADS];
    Times times[MAX_THREADS];
    Times mean = {0};
    pthread_barrier_init(&ready, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        pthread_create(&threads[i], NULL, call_loop, &times[i]);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        mean.wall_ns += times[i].wall_ns / count;
        mean.cpu_ns += times[i].cpu_ns / count;
    }
    return mean;
}

static void read_times(cl_event event) {
    cl_int status = CL_QUEUED;
    cl_ulong time = 0;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    for (cl_uint name = CL_PROFILING_COMMAND_QUEUED; name <= CL_PROFILING_COMMAND_END; name++) {
        CHECK(clGetEventProfilingInfo(event, name, sizeof time, &time, NULL));
    }
    CHECK(clReleaseEvent(event));
}

static void read_counter(void) {
#ifdef __x86_64__
    (void)__builtin_ia32_rdtsc();
#else
    (void)read_ns(CLOCK_MONOTONIC);
#endif
}

#define CLOCKED(call)                                                                                        \
    do {                                                                                                     \
        if (times_calls)                                                                                     \
            read_counter();                                                                                  \
        CHECK(call);                                                                                         \
        if (times_calls)                                                                                     \
            read_counter();                                                                                  \
    } while (0)

static void launch_many(cl_command_queue queue, cl_kernel kernel, const cl_mem buffers[2], int time_every) {
    static cl_event events[FINISH_EVERY];
    const size_t items = 1;
    for (int turn = 0; turn < FINISH_EVERY; turn++) {
        char name[64];
        float number = (float)turn;
        CLOCKED(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
        CLOCKED(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[0]));
        CLOCKED(clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[1]));
        CLOCKED(clSetKernelArg(kernel, 2, sizeof turn, &turn));
        CLOCKED(clSetKernelArg(kernel, 3, sizeof number, &number));
        CLOCKED(clSetKernelArg(kernel, 4, sizeof number, &number));
        cl_event *event = time_every && turn % time_every == 0 ? &events[turn] : NULL;
        CLOCKED(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, event));
    }
    CHECK(clFinish(queue));
    for (int turn = 0; time_every && turn < FINISH_EVERY; turn += time_every) {
        read_times(events[turn]);
    }
}

/* With a `time_every` of 0, no launch is timed. */
static Times launch_loop(int time_every) {
    static float zeros[16];
    cl_command_queue queue = host_queue(&host, time_every ? CL_QUEUE_PROFILING_ENABLE : 0);
    cl_kernel kernel = host_kernel(program, "tiny");
    cl_mem buffers[2] = {host_buffer(&host, sizeof zeros, zeros), host_buffer(&host, sizeof zeros, zeros)};
    launch_many(queue, kernel, buffers, time_every);
    Times start = times_since((Times){0}, CLOCK_PROCESS_CPUTIME_ID);
    for (long turn = 0; turn < turns; turn += FINISH_EVERY) {
        launch_many(queue, kernel, buffers, time_every);
    }
    return times_since(start, CLOCK_PROCESS_CPUTIME_ID);
}

int main(int count, char **words) {
    int threads = count > 3 ? atoi(words[3]) : 1;
    if (count < 3 || (turns = atol(words[2])) < 1 || threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: host clock|calls|launches|floor|sparse|clocked TURNS [THREADS]\n");
        return 2;
    }
    Times times;
    if (strcmp(words[1], "clock") == 0) {
        times = clock_loop();
    } else {
        host = host_open();
        program = host_program(&host, SOURCE, "");
        bool only_calls = strcmp(words[1], "calls") == 0;
        times_calls = strcmp(words[1], "clocked") == 0;
        int time_every = times_calls || strcmp(words[1], "floor") == 0;
        time_every = strcmp(words[1], "sparse") == 0 ? SPARSELY : time_every;
        times = only_calls ? call_loops(threads) : launch_loop(time_every);
    }
    char device[256] = "";
    if (host.device) {
        CHECK(clGetDeviceInfo(host.device, CL_DEVICE_NAME, sizeof device, device, NULL));
    }
    printf("turn %f %f %s\n", times.wall_ns / (double)turns, times.cpu_ns / (double)turns, device);
    return 0;
}
