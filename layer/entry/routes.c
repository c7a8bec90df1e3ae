#include "entry/routes.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/files.h"

struct route routes[ROUTE_COUNT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t route_count;
/* For routes of fetched functions: which slots have been handed out. */
static bool is_fetched[ROUTE_COUNT][FUNCTION_COUNT];

static struct route *take_route(void) {
    static bool has_warned;
    if (route_count < ROUTE_COUNT)
        return &routes[route_count++];
    if (!has_warned)
        print_warning("this program has over %d loaders and drivers. Calls to the rest are not recorded.",
                      ROUTE_COUNT);
    has_warned = true;
    return NULL;
}

const struct route *route_open(enum injection injection, const any_function *next, size_t count) {
    pthread_mutex_lock(&lock);
    struct route *route = take_route();
    if (route) {
        memcpy(route->cl.slots, next, smaller(count, CORE_FUNCTION_COUNT) * sizeof *next);
        route->injection = injection;
    }
    pthread_mutex_unlock(&lock);
    return route;
}

void route_fill(const struct route *route, any_function *table, size_t count) {
    const any_function *wrappers = route_entries[route - routes].slots;
    for (size_t index = 0; index < smaller(count, CORE_FUNCTION_COUNT); index++)
        if (route->cl.slots[index] && wrappers[index])
            table[index] = wrappers[index];
}

bool route_is_wrapper(any_function candidate, enum function function) {
    for (size_t index = 0; index < ROUTE_COUNT; index++)
        if (candidate == route_entries[index].slots[function])
            return true;
    return false;
}

static enum function function_named(const char *name) {
    enum function function = 0;
    while (function < FUNCTION_COUNT && strcmp(function_names[function], name) != 0)
        function++;
    return function;
}

/* The layer makes calls of its own through a route, and these must reach every driver. So of the dispatch
 * table, only functions that it never calls can be bound to one driver's pointer. */
static bool can_be_fetched(enum function function) {
    if (function == FUNCTION_COUNT || !route_entries[0].slots[function])
        return false;
    const char *name = function_names[function];
    return (int)function >= CORE_FUNCTION_COUNT || strstr(name, "GL") || strstr(name, "KHR") ||
           strstr(name, "EXT");
}

/* Two platforms give two pointers for one name, and each needs a route whose slot holds it. */
static struct route *bind(const struct route *parent, enum function function, any_function target) {
    struct route *vacant = NULL;
    for (size_t index = 0; index < route_count; index++) {
        if (routes[index].parent != parent)
            continue;
        if (is_fetched[index][function] && routes[index].cl.slots[function] == target)
            return &routes[index];
        if (!is_fetched[index][function] && !vacant)
            vacant = &routes[index];
    }
    if (!vacant && (vacant = take_route())) {
        *vacant = *parent;
        vacant->parent = parent;
    }
    if (vacant) {
        vacant->cl.slots[function] = target;
        is_fetched[vacant - routes][function] = true;
    }
    return vacant;
}

void *route_extension(const struct route *parent, const char *name, void *address) {
    enum function function = address && name ? function_named(name) : FUNCTION_COUNT;
    if (!can_be_fetched(function) || route_is_wrapper((any_function)address, function))
        return address;
    pthread_mutex_lock(&lock);
    const struct route *route = bind(parent, function, (any_function)address);
    pthread_mutex_unlock(&lock);
    return route ? (void *)route_entries[route - routes].slots[function] : address;
}

void route_pin_library(any_function function) {
    Dl_info library;
    if (function && dladdr((void *)function, &library) && library.dli_fname)
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void routes_forked(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
