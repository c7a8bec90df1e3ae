#include "entry/copies.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "entry/control.h"
#include "entry/environment.h"
#include "log/files.h"

static void *open_named(const char *variable, const char *file) {
    char path[PATH_MAX];
    char *list = environment_whole(variable);
    char *rest = list;
    void *copy = NULL;
    for (const char *entry; !copy && (entry = strsep(&rest, ":"));) {
        const char *name = strrchr(entry, '/') ? strrchr(entry, '/') + 1 : entry;
        if (strcmp(name, file) == 0 && path_format(path, "%.*slibclprof.so", (int)(name - entry), entry)) {
            copy = dlopen(path, RTLD_NOW);
        }
    }
    free(list);
    return copy;
}

void *other_copy_in_charge(void) {
    void *copy = open_named("OPENCL_LAYERS", "libclprof.so");
    copy = copy ? copy : open_named("OCL_ICD_FILENAMES", "libclprof.so");
    copy = copy ? copy : open_named("LD_PRELOAD", "libclprof-preload.so");
    return copy && dlsym(copy, "clprof_pause") != (void *)clprof_pause ? copy : NULL;
}
