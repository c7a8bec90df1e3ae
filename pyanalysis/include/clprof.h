/* Named ranges, pause and resume, for C and C++. Copy this file into your project.
 *
 * There is nothing to link but -ldl, and that only before glibc 2.34. Without clprof the functions do
 * nothing.
 *
 *     clprof_range_push("solve");    ranges nest, and belong to the calling thread
 *     clprof_range_pop();
 *     clprof_pause();                no thread's calls and commands are logged until...
 *     clprof_resume();               ...this, which also ends `clprof record --paused`
 */
#ifndef CLPROF_H
#define CLPROF_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

static inline void *clprof_detail_open(const char *variable, const char *file) {
    char path[4096];
    const char *list = getenv(variable);
    const char *name = list ? strstr(list, file) : NULL;
    const char *entry = name;
    if (!name) {
        return NULL;
    }
    while (entry > list && entry[-1] != ':') {
        entry--;
    }
    snprintf(path, sizeof path, "%.*slibclprof.so", (int)(name - entry), entry);
    return dlopen(path, RTLD_NOW);
}

/* `cache` holds NULL at first, then the function, or its own address if clprof is not there. */
static inline void *clprof_detail_find(void **cache, const char *name) {
    void *function = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
    if (!function) {
        function = (void *)cache;
        if (getenv("CLPROF_OUTPUT") && !getauxval(AT_SECURE)) {
            void *layer = clprof_detail_open("OPENCL_LAYERS", "libclprof.so");
            layer = layer ? layer : clprof_detail_open("OCL_ICD_FILENAMES", "libclprof.so");
            layer = layer ? layer : clprof_detail_open("LD_PRELOAD", "libclprof-preload.so");
            /* A registered layer is there only once the loader has opened it, so a miss is not kept. */
            layer = layer ? layer : dlopen("libclprof.so", RTLD_NOW | RTLD_NOLOAD);
            function = layer ? dlsym(layer, name) : NULL;
        }
        __atomic_store_n(cache, function, __ATOMIC_RELEASE);
    }
    return function == (void *)cache ? NULL : function;
}

static inline void clprof_detail_call(void **cache, const char *name) {
    void *address = clprof_detail_find(cache, name);
    void (*function)(void) = NULL;
    memcpy(&function, &address, sizeof function);
    if (function) {
        function();
    }
}

static inline void clprof_range_push(const char *name) {
    static void *cache;
    void *address = clprof_detail_find(&cache, "clprof_range_push");
    void (*function)(const char *) = NULL;
    memcpy(&function, &address, sizeof function);
    if (function) {
        function(name);
    }
}

static inline void clprof_range_pop(void) {
    static void *cache;
    clprof_detail_call(&cache, "clprof_range_pop");
}

static inline void clprof_pause(void) {
    static void *cache;
    clprof_detail_call(&cache, "clprof_pause");
}

static inline void clprof_resume(void) {
    static void *cache;
    clprof_detail_call(&cache, "clprof_resume");
}

#endif
