/* Cases that log so much that the layer's files grow many times. */
#define _GNU_SOURCE
#include "case.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { CALLS = 400000 };

static void set_arguments(int count) {
    for (int amount = 0; amount < count; amount++) {
        CHECK(clSetKernelArg(add, 1, sizeof amount, &amount));
    }
}

static volatile sig_atomic_t handled;

static void ask_in_handler(int number) {
    cl_uint units = 0;
    for (int round = 0; number && round < 50; round++, handled++) {
        clGetDeviceInfo(host.device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    }
}

static void *interrupt_often(void *thread) {
    while (handled < CALLS) {
        pthread_kill(*(pthread_t *)thread, SIGUSR1);
        usleep(20);
    }
    return NULL;
}

static void interrupts_malloc(void) {
    prepare();
    signal(SIGUSR1, ask_in_handler);
    pthread_t self = pthread_self(), other;
    pthread_create(&other, NULL, interrupt_often, &self);
    while (handled < CALLS) {
        void *volatile block = malloc(5000);
        free(block);
    }
    pthread_join(other, NULL);
}

/* A lock lasts as long as any copy of its descriptor. */
static void relocks_a_file(void) {
    prepare();
    int refusals = 0;
    for (int round = 0; round < CALLS / 4; round++) {
        set_arguments(20);
        int descriptor = open(detail, O_RDWR | O_CREAT, 0600);
        refusals += flock(descriptor, LOCK_EX | LOCK_NB) != 0;
        close(descriptor);
    }
    SHOW(refusals);
}

/* POSIX promises the lowest free number, and programs that redirect their streams rely on that. */
static void reopens_a_file(void) {
    prepare();
    int first = open("/dev/null", O_RDONLY), others = 0;
    close(first);
    for (int round = 0; round < CALLS / 10; round++) {
        set_arguments(10);
        int descriptor = open("/dev/null", O_RDONLY);
        others += descriptor != first;
        close(descriptor);
    }
    SHOW(others);
}

static void *set_on_a_thread(void *unused) {
    set_arguments(CALLS / 4);
    return unused;
}

static void hands_its_log_on(void) {
    prepare();
    for (int round = 0; round < 4; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, set_on_a_thread, NULL);
        pthread_join(thread, NULL);
    }
}

static void forks(void) {
    prepare();
    set_arguments(CALLS);
    if (fork() == 0) {
        set_arguments(CALLS / 2);
        exit(0);
    }
    wait(NULL);
}

static void is_killed(void) {
    prepare();
    set_arguments(CALLS);
    raise(SIGKILL);
}

static void runs_out_of_room(void) {
    prepare();
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){8 << 20, 8 << 20});
    set_arguments(CALLS);
    launch(1);
    SHOW(first_of(buffer));
}

MAIN(CASE(interrupts_malloc), CASE(relocks_a_file), CASE(reopens_a_file), CASE(hands_its_log_on), CASE(forks),
     CASE(is_killed), CASE(runs_out_of_room))
