/* Opens routes, and hands out their wrappers. */
#pragma once

#include "api/route.h"

/* A new route in front of the first `count` functions of `next`; NULL when all are in use. */
const struct route *route_open(enum injection injection, const any_function *next, size_t count);
/* Puts the route's wrappers in `table`, for those of the first `count` functions that it can forward. */
void route_fill(const struct route *route, any_function *table, size_t count);
bool route_is_wrapper(any_function candidate, enum function function);

extern struct route routes[ROUTE_COUNT];
extern const union dispatch route_entries[ROUTE_COUNT];

/* Wraps the extension function `name`, which the driver has at `address`. An unknown one is not wrapped. */
void *route_extension(const struct route *parent, const char *name, void *address);

/* Keeps the library that holds `function` loaded, so that a route outlives the application's dlclose. */
void route_pin_library(any_function function);
void routes_forked(void);
