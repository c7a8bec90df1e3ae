/* Ways for a process to end, to multiply, and to run out of room. */
#include "case.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void late_calls(void) {
    launch(1);
    SHOW(first_of(buffer));
}

static void exit_handler(void) {
    atexit(late_calls);
    prepare();
    launch(2);
    CHECK(clFinish(host.queue));
    exit(3);
}

static void exits_gated(void) {
    prepare();
    launch(1);
    CHECK(clFinish(host.queue));
    launch_on(host.queue, add, new_gate(), NULL);
    exit(4);
}

/* Waits for five launches, in the way that `detail` names after its comma, and ends by the way before it. */
static void ends(void) {
    prepare();
    cl_event last = NULL;
    launch(4);
    launch_on(host.queue, add, NULL, &last);
    if (strstr(detail, ",read")) {
        first_of(buffer);
    } else {
        CHECK(strstr(detail, ",wait") ? clWaitForEvents(1, &last) : clFinish(host.queue));
    }
    if (strstr(detail, "_exit")) {
        _exit(5);
    }
    /* LLVM, inside PoCL, catches signals, and lets the program go on after one that was only raised. */
    signal(atoi(detail), SIG_DFL);
    raise(atoi(detail));
}

static void crashes_in_kernel(void) {
    prepare();
    cl_kernel poke = host_kernel(program, "poke");
    cl_ulong far = 1ULL << 58;
    CHECK(clSetKernelArg(poke, 0, sizeof buffer, &buffer));
    CHECK(clSetKernelArg(poke, 1, sizeof far, &far));
    cl_event gate = new_gate();
    launch_on(host.queue, poke, gate, NULL);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(host.queue));
}

static void die(cl_program built, void *data) {
    (void)built, (void)data;
    raise(SIGKILL);
}

/* PoCL calls back from inside clBuildProgram. */
static void crashes_in_build(void) {
    prepare();
    launch(1);
    CHECK(clFinish(host.queue));
    const char *source = SOURCE;
    clBuildProgram(clCreateProgramWithSource(host.context, 1, &source, NULL, NULL), 0, NULL, "", die, NULL);
}

static void hangs(void) {
    prepare();
    launch_on(host.queue, add, new_gate(), NULL);
    printf("%d\n", getpid());
    CHECK(clFinish(host.queue));
}

/* After each call returns, it adds one to the count in the file that `detail` names. */
static void until_killed(void) {
    FILE *file = fopen(detail, "r+");
    volatile long *returned = mmap(NULL, sizeof(long), PROT_WRITE, MAP_SHARED, fileno(file), 0);
    prepare();
    puts("ready");
    for (int amount = 0;; amount++) {
        CHECK(clSetKernelArg(add, 1, sizeof amount, &amount));
        ++*returned;
        if (amount % 16 == 0) {
            launch(1);
        }
        if (amount % 256 == 0) {
            CHECK(clFinish(host.queue));
        }
    }
}

static void forks(void) {
    prepare();
    launch(1);
    CHECK(clFinish(host.queue));
    for (int child = 0; child < 3; child++) {
        if (fork() == 0) {
            size_t size = 0;
            for (int i = 0; child == 1 && i < 1000; i++) {
                CHECK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
            }
            child == 2 ? execl("/proc/self/exe", "host", "launches", "2", NULL) : (_exit(0), 0);
        }
        int status = -1;
        wait(&status);
        SHOW(status);
    }
    CHECK(chdir("/"));
    CHECK(system("exec /proc/$PPID/exe launches 3"));
    launch(3);
    SHOW(first_of(buffer));
    execl("/proc/self/exe", "host", "launches", "5", NULL);
}

static void launches(void) {
    prepare();
    launch(atoi(detail));
    SHOW(first_of(buffer));
}

/* A limit on the size of files stands in for a full disk: growing one fails with an error, or SIGXFSZ. */
static void runs_out_of_room(void) {
    prepare();
    launch(1);
    SHOW(first_of(buffer));
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20});
    for (int amount = 0; amount < 1000000; amount++) {
        CHECK(clSetKernelArg(add, 1, sizeof amount, &amount));
    }
    launch(1);
    SHOW(first_of(buffer));
}

__attribute__((constructor)) static void no_core_file(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

MAIN(CASE(exit_handler), CASE(exits_gated), CASE(ends), CASE(crashes_in_kernel), CASE(crashes_in_build),
     CASE(hangs), CASE(until_killed), CASE(forks), CASE(launches), CASE(runs_out_of_room))
