#include "entry/preload.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static union dispatch table;

static void *open_loaded(const char *path) {
    return dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static int find_by_name(struct dl_phdr_info *library, size_t size, void *path) {
    (void)size;
    const char *name = strrchr(library->dlpi_name, '/');
    if (!name || strncmp(name, "/libOpenCL", strlen("/libOpenCL")) != 0)
        return 0;
    snprintf(path, PATH_MAX, "%s", library->dlpi_name);
    return 1;
}

/* A loader that came with a plug-in or a Python module is not among the global symbols. */
static void *find_loader(void) {
    char path[PATH_MAX];
    Dl_info next;
    void *function = dlsym(RTLD_NEXT, "clGetPlatformIDs");
    if (function && dladdr(function, &next))
        return open_loaded(next.dli_fname);
    return dl_iterate_phdr(find_by_name, path) ? open_loaded(path) : dlopen("libOpenCL.so.1", RTLD_LAZY);
}

static void *open_layer(void) {
    char path[PATH_MAX];
    Dl_info self;
    const char *name = dladdr(&table, &self) ? strrchr(self.dli_fname, '/') : NULL;
    int folder_bytes = name ? (int)(name - self.dli_fname) + 1 : 0;
    snprintf(path, sizeof path, "%.*slibclprof.so", folder_bytes, name ? self.dli_fname : "");
    return dlopen(path, RTLD_NOW);
}

static void connect(void) {
    void *loader = find_loader();
    for (size_t index = 0; loader && index < CORE_FUNCTION_COUNT; index++) {
        /* Another preloaded library may stand in front of the loader for only some functions. */
        void *next = dlsym(RTLD_NEXT, function_names[index]);
        table.slots[index] = (any_function)(next ? next : dlsym(loader, function_names[index]));
    }
    void *layer = open_layer();
    void (*wrap)(union dispatch *) =
        layer ? (void (*)(union dispatch *))dlsym(layer, "clprof_wrap_preloaded") : NULL;
    if (wrap)
        wrap(&table);
    else
        dprintf(STDERR_FILENO, "clprof: nothing is recorded: %s\n", dlerror());
    dlerror();
}

const union dispatch *preload_table(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, connect);
    return &table;
}
