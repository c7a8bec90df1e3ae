#include "log/window.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/own_thread.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE 2
#endif

enum { JOB_STACK_BYTES = 256 << 10 };

struct window_job {
    pthread_t thread;
    size_t file_bytes;
    struct window next;
    struct window outdated;
    char path[PATH_MAX];
};

struct window window_around(size_t first, size_t end) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (struct window){.first = first / page * page, .end = (end + page - 1) / page * page};
}

/* Space is reserved by writing it: after ftruncate alone, a full disk would kill the program with SIGBUS. */
bool window_map(struct window *window, int descriptor, size_t *file_bytes) {
    if (window->end > *file_bytes) {
        if (!file_write_zeros(descriptor, *file_bytes, window->end))
            return false;
        *file_bytes = window->end;
    }
    size_t bytes = window->end - window->first;
    void *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)window->first);
    if (mapping == MAP_FAILED)
        return false;
    madvise(mapping, bytes, MADV_DONTFORK);
    madvise(mapping, bytes, MADV_POPULATE_WRITE);
    window->mapping = mapping;
    return true;
}

void window_unmap(struct window *window) {
    if (window->mapping)
        munmap(window->mapping, window->end - window->first);
    window->mapping = NULL;
}

static void *run_job(void *argument) {
    struct window_job *job = argument;
    pthread_setname_np(pthread_self(), "clprof-pages");
    window_unmap(&job->outdated);
    /* This gives the thread descriptors of its own. Among the application's, one could be closed and its
     * number reused meanwhile, and the zeros would land in the application's file. */
    if (syscall(SYS_close_range, 0U, ~0U, CLOSE_RANGE_UNSHARE) != 0)
        return NULL;
    int descriptor = open(job->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (descriptor >= 0) {
        window_map(&job->next, descriptor, &job->file_bytes);
        close(descriptor);
    }
    return NULL;
}

struct window_job *window_job_start(const char *path, size_t file_bytes, struct window next,
                                    struct window outdated) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1)
        return NULL;
    struct window_job *job = malloc(sizeof *job);
    if (!job)
        return NULL;
    *job = (struct window_job){.file_bytes = file_bytes, .next = next, .outdated = outdated};
    if (path_format(job->path, "%s", path) && own_thread_start(&job->thread, JOB_STACK_BYTES, run_job, job))
        return job;
    free(job);
    return NULL;
}

struct window window_job_finish(struct window_job *job, size_t *file_bytes) {
    pthread_join(job->thread, NULL);
    struct window next = job->next;
    *file_bytes = job->file_bytes;
    free(job);
    return next;
}
