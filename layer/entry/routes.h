/* Opens routes, and hands out their wrappers. */
#pragma once

#include "api/route.h"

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
