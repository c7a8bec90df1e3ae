/* Cases that log so much that the layer prepares its files' next pages on another thread. */
#define _GNU_SOURCE
#include "case.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { CALLS = 400000 };

static void set_arguments(int count) {
    for (int amount = 0; amount < count; amount++) {
        CHECK(clSetKernelArg(add, 1, sizeof amount, &amount));
    }
}

static long own_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

static void counts_faults(void) {
    prepare();
    set_arguments(CALLS);
    long before = own_faults();
    set_arguments(CALLS);
    printf("%ld\n", own_faults() - before);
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

MAIN(CASE(counts_faults), CASE(reopens_a_file), CASE(hands_its_log_on), CASE(forks), CASE(is_killed),
     CASE(runs_out_of_room))
