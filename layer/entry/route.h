/* A route is one place where the layer sits in front of a loader or a driver. Each has wrappers of its own,
 * so a call always goes on to the function that it would have reached without the layer. */
#pragma once

#include "api/opencl.h"

/* In the order in which one call can pass them. */
enum way { WAY_NONE, WAY_PRELOAD, WAY_LAYER, WAY_ICD };

struct route {
    /* What lies beneath. Functions that it lacks are NULL. */
    union dispatch cl;
    enum way way;
    /* For a route of fetched extension functions, the route through which they were fetched. */
    const struct route *parent;
};

/* A new route in front of the first `count` functions of `beneath`; NULL when all are in use. */
const struct route *route_open(enum way way, const any_function *beneath, size_t count);
/* Puts its wrappers in `table`, for the first `count` functions, where there is something beneath. */
void route_fill(const struct route *route, any_function *table, size_t count);
bool route_is_wrapper(any_function candidate, enum function function);

extern struct route routes[ROUTE_COUNT];
extern const union dispatch route_entries[ROUTE_COUNT];

/* What to hand to an application that asked for `name`, where the driver answered `address`. */
void *route_extension(const struct route *parent, const char *name, void *address);

/* Keeps the library that holds `function` loaded, so that a route outlives the application's dlclose. */
void route_pin_library(any_function function);
void routes_forked(void);

/* Calls through `route->cl` are not logged while the thread is inside a wrapper of that route. Anywhere else
 * (the layer's threads, its driver callbacks, exit, another route), put them between these two. */
enum way own_calls_begin(const struct route *route);
void own_calls_end(enum way previous);
