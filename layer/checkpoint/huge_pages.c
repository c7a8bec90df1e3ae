#include "checkpoint/huge_pages.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/files.h"

/* Two huge pages of x86, so that one lies whole in it wherever it starts. */
enum { MIN_BYTES = 4 << 20 };

struct mapping {
    void *start;
    size_t bytes;
};

static struct mapping *map(size_t bytes) {
    struct errno_guard errno_guard = errno_guard_begin();
    struct mapping *mapping = malloc(sizeof *mapping);
    void *start =
        mapping ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (start == MAP_FAILED) {
        free(mapping);
        mapping = NULL;
    } else {
        *mapping = (struct mapping){start, bytes};
        madvise(start, bytes, MADV_HUGEPAGE);
    }
    errno_guard_end(errno_guard);
    return mapping;
}

static void unmap(cl_mem buffer, void *data) {
    (void)buffer;
    struct mapping *mapping = data;
    munmap(mapping->start, mapping->bytes);
    free(mapping);
}

cl_mem huge_pages_buffer(const struct capture *capture, size_t bytes) {
    const union dispatch *cl = &capture->route->cl;
    struct mapping *mapping = capture->on_cpu && bytes >= MIN_BYTES ? map(bytes) : NULL;
    if (!mapping)
        return NULL;
    cl_int error = CL_SUCCESS;
    cl_mem buffer = cl->clCreateBuffer(capture->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes,
                                       mapping->start, &error);
    if (buffer && cl->clSetMemObjectDestructorCallback(buffer, unmap, mapping) == CL_SUCCESS)
        return buffer;
    if (buffer)
        cl->clReleaseMemObject(buffer);
    unmap(NULL, mapping);
    return NULL;
}
