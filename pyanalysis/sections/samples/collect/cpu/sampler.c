/* Interrupts threads as they use CPU time, and notes where they were. sampler.py drives it.
 *
 * A perf event and a timer both just raise a signal, so one handler serves either, and no locked memory is
 * needed.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { MAX_RETURNS = 14, SCANNED_BYTES = 8192, NS_PER_S = 1000000000 };

struct mapping {
    uint64_t start, end, is_kernel;
};

struct sample {
    uint64_t address, on_calling_thread;
    /* Words on the stack that point into a kernel's code, the innermost first. Some may be stale. */
    uint64_t returns[MAX_RETURNS];
};

static const struct mapping *mappings;
static struct sample *samples;
static uint64_t mapping_count, capacity;
static pthread_t calling_thread;
static atomic_bool is_recording;
static atomic_uint_fast64_t taken, handlers_running;

static const struct mapping *mapping_of(uint64_t address) {
    uint64_t low = 0, high = mapping_count;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (address < mappings[middle].start)
            high = middle;
        else if (address >= mappings[middle].end)
            low = middle + 1;
        else
            return &mappings[middle];
    }
    return NULL;
}

static bool is_in_kernel(uint64_t address) {
    const struct mapping *mapping = mapping_of(address);
    return mapping && mapping->is_kernel;
}

/* Built-in functions keep no frame pointer, so a walk of frames would skip the line that called them. */
static void fill(struct sample *sample, const mcontext_t *registers) {
    uint64_t top = 0, link = 0, found = 0;
#if defined(__x86_64__)
    sample->address = (uint64_t)registers->gregs[REG_RIP];
    top = (uint64_t)registers->gregs[REG_RSP];
#elif defined(__aarch64__)
    sample->address = registers->pc;
    top = registers->sp;
    link = registers->regs[30];
#else
    (void)registers;
#endif
    sample->on_calling_thread = pthread_equal(pthread_self(), calling_thread) != 0;
    if (is_in_kernel(link))
        sample->returns[found++] = link;
    const struct mapping *stack = mapping_of(top);
    if (!stack)
        return;
    uint64_t end = stack->end - top < SCANNED_BYTES ? stack->end : top + SCANNED_BYTES;
    for (const uint64_t *word = (const uint64_t *)top; (uint64_t)(word + 1) <= end && found < MAX_RETURNS;
         word++)
        if (is_in_kernel(*word))
            sample->returns[found++] = *word;
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    handlers_running++;
    if (is_recording) {
        uint64_t index = taken++;
        if (index < capacity)
            fill(&samples[index], &((ucontext_t *)context)->uc_mcontext);
    }
    handlers_running--;
}

#pragma GCC visibility push(default)

/* `known` is sorted, and `buffer` is zeroed. The handler stays for good, since a signal may still be on its
 * way. */
void sampler_prepare(const struct mapping *known, uint64_t known_count, struct sample *buffer,
                     uint64_t length) {
    mappings = known, mapping_count = known_count;
    samples = buffer, capacity = length;
    calling_thread = pthread_self();
    taken = 0;
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
}

void sampler_resume(void) {
    is_recording = true;
}

/* Gives the number of samples in the buffer, all of them complete. */
uint64_t sampler_pause(void) {
    is_recording = false;
    while (handlers_running)
        sched_yield();
    return taken < capacity ? taken : capacity;
}

/* Gives a file descriptor, or minus the error. */
int sampler_open_perf(int thread, uint64_t period_ns) {
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        /* Plain users may see only their own code. */
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int file = (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (file < 0)
        return -errno;
    struct f_owner_ex owner = {F_OWNER_TID, thread};
    if (fcntl(file, F_SETOWN_EX, &owner) || fcntl(file, F_SETSIG, SIGPROF) || fcntl(file, F_SETFL, O_ASYNC)) {
        int error = errno;
        close(file);
        return -error;
    }
    return file;
}

void sampler_close_perf(int file) {
    close(file);
}

void sampler_close_timer(int timer) {
    syscall(SYS_timer_delete, timer);
}

/* Gives a timer, or minus the error. It fires at most once in a tick of the scheduler. */
int sampler_open_timer(int thread, uint64_t period_ns) {
    /* This is how Linux names a thread's CPU clock. libc gives it only for a pthread_t. */
    clockid_t clock = (clockid_t)(~(uint32_t)thread << 3 | 6);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = thread;
    int timer = 0;
    if (syscall(SYS_timer_create, clock, &event, &timer))
        return -errno;
    struct timespec period = {(time_t)(period_ns / NS_PER_S), (long)(period_ns % NS_PER_S)};
    if (syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){period, period}, NULL)) {
        int error = errno;
        sampler_close_timer(timer);
        return -error;
    }
    return timer;
}

#pragma GCC visibility pop
