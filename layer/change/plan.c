#include "change/plan.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/options.h"

struct plan *plan;

void plan_load(void) {
    struct errno_guard errno_guard = errno_guard_begin();
    char path[PATH_MAX];
    size_t size = 0;
    struct plan *found =
        path_format(path, "%s/replace/plan", options.output) ? (struct plan *)file_read(path, &size) : NULL;
    if (found && size >= sizeof *found && found->hash == hash_of(&found->suffix, size - sizeof found->hash)) {
        plan = found;
    } else if (found) {
        print_warning("%s is damaged, so nothing is replaced.", path);
        free(found);
    }
    errno_guard_end(errno_guard);
}
