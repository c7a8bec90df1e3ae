/* A route is one place where the layer sits in front of a loader or a driver. Each has wrappers of its own,
 * so a call always goes on to the function that it would have reached without the layer. */
#pragma once

#include "api/opencl.h"

/* The injection methods, in the order in which one call can pass through them. */
enum injection { INJECTION_NONE, INJECTION_PRELOAD, INJECTION_LAYER, INJECTION_ICD };

struct route {
    /* The next loader's, layer's or driver's functions. Those that it lacks are NULL. */
    union dispatch cl;
    enum injection injection;
    /* For a route of fetched extension functions, the route through which they were fetched. */
    const struct route *parent;
};
