#include "base/options.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/files.h"

struct options options;

const char *option_text(const char *name) {
    const char *text = secure_getenv(name);
    return text && *text ? text : NULL;
}

static bool is_one_of(const char *text, const char *const words[4]) {
    for (size_t index = 0; index < 4; index++)
        if (strcasecmp(text, words[index]) == 0)
            return true;
    return false;
}

bool option_flag(const char *name) {
    const char *text = option_text(name);
    if (!text || is_one_of(text, (const char *[]){"0", "false", "no", "off"}))
        return false;
    if (is_one_of(text, (const char *[]){"1", "true", "yes", "on"}))
        return true;
    print_warning("%s is ignored: it must be 0 or 1.", name);
    return false;
}

/* A whole number; for a size also a fraction and a unit. strtod would follow the application's locale. */
static uint64_t option_number(const char *name, uint64_t fallback, bool is_size) {
    static const char units[] = "KMGT";
    const char *text = option_text(name);
    if (!text)
        return fallback;
    char *rest = NULL;
    errno = 0;
    uint64_t count = strtoull(text, &rest, 10);
    double fraction = 0;
    if (is_size && rest[0] == '.' && isdigit((unsigned char)rest[1])) {
        double scale = 1;
        for (rest++; isdigit((unsigned char)*rest); rest++) {
            scale /= 10;
            fraction += (*rest - '0') * scale;
        }
    }
    if (is_size && *rest == ' ')
        rest++;
    const char *unit = is_size && *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    bool ends_well = is_size ? is_one_of(rest + !!unit, (const char *[]){"", "B", "i", "iB"}) : !*rest;
    if (isdigit((unsigned char)*text) && !errno && ends_well && count <= UINT64_MAX >> shift)
        return (count << shift) + (uint64_t)(fraction * (double)(UINT64_C(1) << shift));
    print_warning("%s is ignored: it must be %s.", name, is_size ? "a size such as 500M" : "a whole number");
    return fallback;
}

uint64_t option_count(const char *name, uint64_t fallback) {
    return option_number(name, fallback, false);
}

uint64_t option_size(const char *name, uint64_t fallback) {
    return option_number(name, fallback, true);
}

/* Resolved now, since the application may change its folder. */
static const char *absolute(const char *path) {
    static char resolved[PATH_MAX];
    char working_folder[PATH_MAX];
    if (path[0] == '/' ? path_format(resolved, "%s", path)
                       : getcwd(working_folder, sizeof working_folder) &&
                             path_format(resolved, "%s/%s", working_folder, path))
        return resolved;
    print_warning("nothing is recorded: CLPROF_OUTPUT cannot be resolved (%s).", strerror(errno));
    return NULL;
}

void options_load(const char *output) {
    options = (struct options){
        .output = absolute(output),
        .stacks = option_flag("CLPROF_STACKS"),
        .time_every = option_count("CLPROF_TIME_EVERY", 1),
        .max_bytes = option_size("CLPROF_MAX_SIZE", 0),
    };
}
