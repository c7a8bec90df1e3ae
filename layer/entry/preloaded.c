#include "entry/preload.h"

#include "entry/routes.h"
#include "entry/startup.h"

void clprof_wrap_preloaded(union dispatch *table) {
    const struct route *route =
        startup() ? route_open(INJECTION_PRELOAD, table->slots, CORE_FUNCTION_COUNT) : NULL;
    if (route)
        route_fill(route, table->slots, CORE_FUNCTION_COUNT);
}
