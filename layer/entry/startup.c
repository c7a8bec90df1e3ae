#include "entry/startup.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/files.h"
#include "base/options.h"
#include "change/pose.h"
#include "change/replace.h"
#include "checkpoint/checkpoint.h"
#include "entry/control.h"
#include "entry/routes.h"
#include "log/process.h"

static void *open_named(const char *variable, const char *file) {
    char path[PATH_MAX];
    char *list = environment_original(variable);
    char *rest = list;
    void *copy = NULL;
    for (const char *entry; !copy && (entry = strsep(&rest, ":"));) {
        const char *name = strrchr(entry, '/') ? strrchr(entry, '/') + 1 : entry;
        if (strcmp(name, file) == 0 && path_format(path, "%.*slibclprof.so", (int)(name - entry), entry))
            copy = dlopen(path, RTLD_NOW);
    }
    free(list);
    return copy;
}

void *other_recording_copy(void) {
    void *copy = open_named("OPENCL_LAYERS", "libclprof.so");
    copy = copy ? copy : open_named("OCL_ICD_FILENAMES", "libclprof.so");
    copy = copy ? copy : open_named("LD_PRELOAD", "libclprof-preload.so");
    return copy && dlsym(copy, "clprof_pause") != (void *)clprof_pause ? copy : NULL;
}

static void set_up(void) {
    const char *output = option_text("CLPROF_OUTPUT");
    if (!output || other_recording_copy())
        return;
    options_load(output);
    if (options.output) {
        replace_load();
        pose_load();
    }
    process_muted = option_flag("CLPROF_PAUSED") ? MUTED_BY_PAUSE : 0;
    if (option_flag("CLPROF_CHECKPOINT"))
        checkpoint_register_hooks();
    pthread_atfork(NULL, NULL, routes_forked);
}

bool startup(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return options.output != NULL;
}
