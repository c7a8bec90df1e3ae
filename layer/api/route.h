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
