#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/compiler.h"

bool path_format(char path[PATH_MAX], const char *format, ...) {
    va_list values;
    va_start(values, format);
    int length = vsnprintf(path, PATH_MAX, format, values);
    va_end(values);
    if (length >= 0 && length < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

bool folder_make(const char *path) {
    char above[PATH_MAX];
    if (!path_format(above, "%s", path))
        return false;
    for (size_t end = strlen(above); end > 1 && above[end - 1] == '/'; end--)
        above[end - 1] = '\0';
    for (char *slash = strchr(above + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(above, 0777);
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

bool file_create(const char *path, const void *data, size_t size) {
    char temporary[PATH_MAX];
    const char *name = strrchr(path, '/');
    if (!name || !path_format(temporary, "%.*s/.draft-XXXXXX", (int)(name - path), path))
        return false;
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    if (!file_write_at(descriptor, data, size, 0))
        file_close(descriptor);
    else if (close(descriptor) == 0 && rename(temporary, path) == 0)
        return true;
    int error = errno;
    unlink(temporary);
    errno = error;
    return false;
}

/* Writing past this limit would end the application with SIGXFSZ. */
static bool is_within_limit(size_t end) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY || end <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

bool file_write_at(int descriptor, const void *data, size_t size, size_t offset) {
    if (!is_within_limit(offset + size))
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(descriptor, (const char *)data + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return false;
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

/* The page cache makes a folio of each piece, and ext4 walks a whole folio for each page that is then mapped.
 * With pieces of 2 MiB a row costs three times as much. */
bool file_write_zeros(int descriptor, size_t from, size_t to) {
    static char zeros[1 << 18];
    for (size_t at = from, size = 0; at < to; at += size) {
        size = smaller(sizeof zeros - at % sizeof zeros, to - at);
        if (!file_write_at(descriptor, zeros, size, at))
            return false;
    }
    return true;
}

void file_close(int descriptor) {
    int error = errno;
    close(descriptor);
    errno = error;
}

char *file_read(const char *path, size_t *size) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    char *content = NULL;
    size_t ignored = 0;
    FILE *sink = open_memstream(&content, size ? size : &ignored);
    char piece[1024];
    for (size_t got; sink && (got = fread(piece, 1, sizeof piece, file)) > 0;)
        fwrite(piece, 1, got, sink);
    if (sink)
        fclose(sink);
    fclose(file);
    return content;
}

size_t memory_read(void *to, const void *from, size_t size) {
    struct errno_guard errno_guard = errno_guard_begin();
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size};
    ssize_t got = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    errno_guard_end(errno_guard);
    return got < 0 ? 0 : (size_t)got;
}

void print_warning(const char *format, ...) {
    struct errno_guard errno_guard = errno_guard_begin();
    char message[MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    dprintf(STDERR_FILENO, "clprof: %s\n", message);
    errno_guard_end(errno_guard);
}

struct errno_guard errno_guard_begin(void) {
    struct errno_guard errno_guard = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &errno_guard.cancel_state);
    return errno_guard;
}

void errno_guard_end(struct errno_guard errno_guard) {
    pthread_setcancelstate(errno_guard.cancel_state, NULL);
    errno = errno_guard.error;
}
