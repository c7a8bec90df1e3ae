/* Cases for the layer's options and for the decoding of arguments. */
#include "case.h"
#include "clprof.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void arguments(void) {
    prepare();
    cl_int error = CL_SUCCESS;
    cl_event event = NULL;
    float real = 1.5f;
    int values[ITEMS] = {0};
    size_t size = 0;
    char name[32];
    cl_mem input = clCreateBuffer(host.context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, BYTES, values, NULL);
    clCreateSubBuffer(input, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){128, 64}, &error);
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    clCreateCommandQueueWithProperties(host.context, host.device, properties, NULL);
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 2};
    clCreateImage(host.context, CL_MEM_READ_WRITE, &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, NULL, NULL);
    CHECK(clSetKernelArg(add, 1, sizeof real, &real));
    CHECK(clGetKernelInfo(add, CL_KERNEL_FUNCTION_NAME, sizeof name, name, &size));
    CHECK(clGetKernelInfo(add, CL_KERNEL_CONTEXT, sizeof name, name, NULL));
    launch_on(host.queue, add, NULL, &event);
    CHECK(clEnqueueMarkerWithWaitList(host.queue, 1, &event, &event));
    cl_event many[1500];
    for (size_t i = 0; i < COUNT(many); i++) {
        many[i] = event;
    }
    CHECK(clWaitForEvents(COUNT(many), many));
    clCreateKernel(program, "no\033[31m\xff\"such", &error);
    clSetKernelArg(add, 7, 1 << 30, (void *)8);
    clCreateBuffer(host.context, 1 << 30, 0, NULL, NULL);
    clFinish(NULL);
}

/* Every fourth launch is another kernel's, which a fixed stride would always or never see. */
static void periodic(void) {
    prepare();
    for (int i = 0; i < 8000; i++) {
        cl_kernel kernel = host_kernel(program, i % 4 == 3 ? "twice" : "add");
        CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        clSetKernelArg(kernel, 1, sizeof i, &i);
        launch_on(host.queue, kernel, NULL, NULL);
        CHECK(clReleaseKernel(kernel));
        if (i % 100 == 99) {
            first_of(buffer);
        }
    }
    if (*detail) {
        raise(SIGKILL);
    }
}

static void steps(void) {
    prepare();
    for (int i = 0; i < 3000; i++) {
        clprof_range_push("step");
        launch(1);
        first_of(buffer);
        clprof_range_pop();
        clprof_pause();
        clprof_resume();
    }
}

/* The size limit is reached in a pause, by the rows of objects. */
static void fills_up_in_a_pause(void) {
    prepare();
    clprof_pause();
    for (int i = 0; i < 10000; i++) {
        CHECK(clReleaseKernel(host_kernel(program, "add")));
    }
    clprof_resume();
    launch(1);
    first_of(buffer);
}

/* Six processes that start at once, and call as fast as they can. */
static void crowd(void) {
    for (int child = 0; child < 6; child++) {
        if (!fork()) {
            cl_platform_id platform = host_open().platform;
            size_t size = 0;
            for (int i = 0; i < 100000; i++) {
                CHECK(clGetPlatformInfo(platform, CL_PLATFORM_VERSION, 0, NULL, &size));
            }
            return;
        }
    }
    while (wait(NULL) > 0) {
    }
}

static void ranges(void) {
    clprof_range_push("before OpenCL");
    prepare();
    clprof_range_push("inner \xff");
    launch(2);
    clprof_pause();
    launch(5);
    clprof_resume();
    launch(1);
    clprof_range_pop();
    clprof_range_pop();
    clprof_range_pop();
    clprof_range_push("open");
    SHOW(first_of(buffer));
}

__attribute__((noinline)) void named_caller(void) {
    CHECK(clFlush(host.queue));
    __asm__ volatile("");
}

static void stacks(void) {
    prepare();
    for (int i = 0; i < atoi(detail); i++) {
        named_caller();
    }
}

/* Rows of every size from none to the largest, so that heaps fill before and after the rows do. */
static void sizes(void) {
    static char name[6000];
    prepare();
    for (size_t i = 0; i < 60000; i++) {
        size_t length = i / 5000 % 2 && i % 3 == 0 ? i * 7 % sizeof name : i % 5;
        memset(name, 'a' + (int)(i % 26), length);
        name[length] = '\0';
        clGetExtensionFunctionAddressForPlatform(host.platform, name);
    }
}

static void times_without_profiling(void) {
    prepare();
    cl_event event = NULL;
    cl_ulong time = 0;
    launch_on(host.queue, add, NULL, &event);
    CHECK(clFinish(host.queue));
    SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
}

static volatile sig_atomic_t handled;

static void ask_size(void) {
    size_t size = 0;
    CHECK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
}

static void ask_in_handler(int number) {
    (void)number;
    ask_size();
    handled++;
}

/* Prints how many calls were made in all. The driver's threads inherit a blocked signal. */
static void signals(void) {
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarms, NULL);
    prepare();
    signal(SIGALRM, ask_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    for (int i = 0; i < 500000; i++)
        ask_size();
    sigprocmask(SIG_BLOCK, &alarms, NULL);
    printf("%d\n", 500000 + handled);
}

static sem_t called;
static pthread_mutex_t application_lock = PTHREAD_MUTEX_INITIALIZER;

static void post(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    pthread_mutex_lock(&application_lock);
    sem_post(&called);
    pthread_mutex_unlock(&application_lock);
}

static void launch_with_callback(void (*function)(cl_event, cl_int, void *)) {
    cl_event gate = new_gate(), event = NULL;
    pthread_mutex_lock(&application_lock);
    launch_on(host.queue, add, gate, &event);
    pthread_mutex_unlock(&application_lock);
    CHECK(clSetEventCallback(event, CL_COMPLETE, function, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clReleaseEvent(gate));
    CHECK(clReleaseEvent(event));
}

/* The callbacks want the lock that is held around each enqueue. */
static void callbacks_share_a_lock(void) {
    prepare();
    sem_init(&called, 0, 0);
    for (int i = 0; i < 5000; i++)
        launch_with_callback(post);
    for (int i = 0; i < 5000; i++)
        sem_wait(&called);
    SHOW(first_of(buffer));
}

static void next_link(cl_event event, cl_int status, void *data) {
    static int links;
    if (++links < 5000)
        launch_with_callback(next_link);
    else
        post(event, status, data);
}

static void chain_of_callbacks(void) {
    prepare();
    sem_init(&called, 0, 0);
    launch_with_callback(next_link);
    sem_wait(&called);
    SHOW(first_of(buffer));
}

static void killed_after_a_callback(void) {
    prepare();
    sem_init(&called, 0, 0);
    launch(20);
    launch_with_callback(post);
    sem_wait(&called);
    raise(SIGKILL);
}

static void make_kernel(cl_program linked, void *data) {
    (void)data;
    program = linked;
    add = adder(buffer, 2);
    sem_post(&called);
}

static void kernel_from_link_callback(void) {
    prepare();
    sem_init(&called, 0, 0);
    const char *source = SOURCE;
    cl_program part = clCreateProgramWithSource(host.context, 1, &source, NULL, NULL);
    CHECK(clCompileProgram(part, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    clLinkProgram(host.context, 0, NULL, NULL, 1, &part, make_kernel, NULL, NULL);
    sem_wait(&called);
    launch(1);
    SHOW(first_of(buffer));
}

/* The layer reads includes before the driver does, and a device list of length 0 stops the driver at once. */
static void malformed_includes(void) {
    static const char *const tokens[] = {"\n#include ",
                                         "\n#define A",
                                         "\n#define B(x,...)",
                                         "\n#if",
                                         "A",
                                         "B",
                                         "x",
                                         "(",
                                         ")",
                                         ",",
                                         "\"",
                                         "<",
                                         ">",
                                         "#",
                                         " ",
                                         "\\",
                                         "\n",
                                         "\r",
                                         "/",
                                         "*",
                                         "__VA_ARGS__",
                                         "-D",
                                         "-I",
                                         "=",
                                         "\n#include \"" __FILE__ "\""};
    prepare();
    for (unsigned seed = 0; seed < 3000; seed++) {
        char texts[2][16384] = {"", ""};
        for (unsigned state = seed, count = seed % 60; count; count--)
            strcat(texts[count % 4 == 0], tokens[(unsigned)rand_r(&state) % COUNT(tokens)]);
        cl_program odd = clCreateProgramWithSource(host.context, 1, &(const char *){texts[0]}, NULL, NULL);
        clBuildProgram(odd, 0, &host.device, texts[1], NULL, NULL);
        clReleaseProgram(odd);
    }
}

MAIN(CASE(malformed_includes), CASE(callbacks_share_a_lock), CASE(chain_of_callbacks),
     CASE(killed_after_a_callback), CASE(kernel_from_link_callback), CASE(times_without_profiling),
     CASE(signals), CASE(arguments), CASE(periodic), CASE(steps), CASE(fills_up_in_a_pause), CASE(crowd),
     CASE(ranges), CASE(stacks), CASE(sizes))
