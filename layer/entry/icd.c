#include "entry/icd.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/answer.h"
#include "base/files.h"
#include "base/options.h"
#include "entry/routes.h"
#include "entry/startup.h"
#include "entry/vendors.h"

enum { MAX_PLATFORMS = 32, MAX_FRAMES = 24 };

typedef cl_int (*platform_lister)(cl_uint, cl_platform_id *, cl_uint *);

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* The place in the loader to which its start-up will return, and the thread that runs it. */
static _Atomic(void *) startup_return;
static _Atomic(pthread_t) startup_thread;

/* A driver's table ends with the functions of the version that it was built for. */
static size_t slot_count(const union dispatch *table, cl_platform_id platform) {
    char version[256] = "";
    table->clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version - 1, version, NULL);
    const char *number = strncmp(version, "OpenCL ", 7) == 0 ? version + 7 : "1.0";
    if (strncmp(number, "1.2", 3) < 0)
        return strncmp(number, "1.1", 3) < 0 ? FUNCTION_clGetGLContextInfoKHR
                                             : FUNCTION_clCreateSubDevicesEXT;
    if (strncmp(number, "2.0", 3) < 0)
        return FUNCTION_clCreateFromGLTexture + 1;
    if (strncmp(number, "2.1", 3) < 0)
        return FUNCTION_clGetKernelSubGroupInfoKHR;
    if (strncmp(number, "2.2", 3) < 0)
        return FUNCTION_clSetProgramReleaseCallback;
    return strncmp(number, "3.0", 3) < 0 ? FUNCTION_clCreateBufferWithProperties : CORE_FUNCTION_COUNT;
}

/* The PROT_* bits of the page at `address`. */
static int protection_of(const char *maps, uintptr_t address) {
    for (const char *line = maps; line && *line; line = strchr(line, '\n'), line += line != NULL) {
        char *rest = NULL;
        uintptr_t start = strtoull(line, &rest, 16);
        uintptr_t end = strtoull(rest + 1, &rest, 16);
        if (start <= address && address < end)
            return PROT_READ | (rest[2] == 'w' ? PROT_WRITE : 0) | (rest[3] == 'x' ? PROT_EXEC : 0);
    }
    return PROT_READ | PROT_WRITE;
}

/* Pages that were read-only are made so again. */
static bool overwrite(any_function *table, const any_function *wrapped, size_t count) {
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    char *maps = file_read("/proc/self/maps", NULL);
    bool done = true;
    for (size_t index = 0; done && index < count;) {
        uintptr_t page = (uintptr_t)&table[index] / page_bytes * page_bytes;
        int protection = protection_of(maps, page);
        done = mprotect((void *)page, page_bytes, protection | PROT_WRITE) == 0;
        for (; done && index < count && (uintptr_t)&table[index] < page + page_bytes; index++)
            table[index] = wrapped[index];
        mprotect((void *)page, page_bytes, protection);
    }
    free(maps);
    return done;
}

static void patch(cl_platform_id platform, const char *library) {
    union dispatch *table = *(union dispatch **)platform;
    if (!table || !table->clGetPlatformInfo ||
        route_is_wrapper(table->slots[FUNCTION_clFinish], FUNCTION_clFinish))
        return;
    size_t count = slot_count(table, platform);
    const struct route *route = route_open(INJECTION_ICD, table->slots, count);
    if (!route)
        return;
    union dispatch wrapped = route->cl;
    route_fill(route, wrapped.slots, count);
    /* cl_khr_icd 2.0 keeps tags in these two. */
    wrapped.clGetPlatformIDs = route->cl.clGetPlatformIDs;
    wrapped.clUnloadCompiler = route->cl.clUnloadCompiler;
    if (!overwrite(table->slots, wrapped.slots, count))
        print_warning("the dispatch table of %s cannot be changed. Try --inject layer or --inject preload.",
                      library);
}

static void open_driver(const char *library) {
    void *driver = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    void *(*fetch)(const char *) =
        driver ? (void *(*)(const char *))dlsym(driver, "clGetExtensionFunctionAddress") : NULL;
    if (!fetch || fetch("clprof"))
        return;
    platform_lister list = (platform_lister)fetch("clIcdGetPlatformIDsKHR");
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (!list || list(0, NULL, &count) != CL_SUCCESS || !count)
        return;
    count = (cl_uint)smaller(count, MAX_PLATFORMS);
    if (list(count, platforms, NULL) != CL_SUCCESS)
        return;
    for (cl_uint index = 0; index < count; index++)
        if (platforms[index])
            patch(platforms[index], library);
}

static const void *library_of(const void *address) {
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fbase : NULL;
}

/* The loader's outermost frame is the function that the application called, which waits for the start-up. */
static void mark_startup(const void *caller) {
    void *frames[MAX_FRAMES];
    const void *loader = library_of(caller);
    int count = backtrace(frames, MAX_FRAMES);
    while (count > 0 && library_of(frames[count - 1]) != loader)
        count--;
    startup_thread = pthread_self();
    startup_return = count ? frames[count - 1] : NULL;
}

bool icd_is_loader_starting(void) {
    void *frames[MAX_FRAMES];
    if (!startup_return || !pthread_equal(startup_thread, pthread_self()))
        return false;
    for (int count = backtrace(frames, MAX_FRAMES); count > 0; count--)
        if (frames[count - 1] == startup_return)
            return true;
    startup_return = NULL;
    return false;
}

/* `caller` is a place in the loader. */
EXPORT void clprof_wrap_drivers(const void *caller) {
    static bool is_opening;
    if (!startup()) {
        void *copy = option_text("CLPROF_OUTPUT") ? other_recording_copy() : NULL;
        void (*wrap)(const void *) = copy ? (void (*)(const void *))dlsym(copy, "clprof_wrap_drivers") : NULL;
        if (wrap)
            wrap(caller);
        return;
    }
    /* A driver may itself be a loader's client, and bring this thread here again. */
    pthread_mutex_lock(&lock);
    if (!is_opening) {
        is_opening = true;
        mark_startup(caller);
        vendors_each(open_driver);
        dlerror();
        is_opening = false;
    }
    pthread_mutex_unlock(&lock);
}

EXPORT cl_int clIcdGetPlatformIDsKHR(cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
    (void)capacity;
    (void)platforms;
    if (count)
        *count = 0;
    clprof_wrap_drivers(__builtin_return_address(0));
    return CL_PLATFORM_NOT_FOUND_KHR;
}

/* ocl-icd will not open an ICD that lacks this. */
static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t size, void *value,
                            size_t *size_out) {
    (void)platform;
    (void)name;
    return answer("", 1, size, value, size_out);
}

EXPORT void *clGetExtensionFunctionAddress(const char *name) {
    if (!name)
        return NULL;
    /* By this name, every copy of the library knows the others among the drivers. */
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0 || strcmp(name, "clprof") == 0)
        return (void *)clIcdGetPlatformIDsKHR;
    return strcmp(name, "clGetPlatformInfo") == 0 ? (void *)platform_info : NULL;
}
