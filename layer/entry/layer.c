/* Injection through OPENCL_LAYERS (cl_loader_layers). */
#include "api/answer.h"
#include "entry/routes.h"
#include "entry/startup.h"

enum { LAYER_API_VERSION = 0x4240, LAYER_NAME = 0x4241 };

EXPORT cl_int clGetLayerInfo(cl_uint name, size_t size, void *value, size_t *size_out) {
    static const cl_uint version = 100;
    static const char layer_name[] = "clprof";
    if (name == LAYER_API_VERSION)
        return answer(&version, sizeof version, size, value, size_out);
    return name == LAYER_NAME ? answer(layer_name, sizeof layer_name, size, value, size_out)
                              : CL_INVALID_VALUE;
}

/* Each loader in the process calls this with a table of its own. An idle layer hands that table back. */
EXPORT cl_int clInitLayer(cl_uint count, const any_function *next, cl_uint *count_out,
                          const any_function **table_out) {
    static union dispatch tables[ROUTE_COUNT];
    if (!next || !count_out || !table_out)
        return CL_INVALID_VALUE;
    *count_out = count;
    *table_out = next;
    if (!startup() || count <= FUNCTION_clFinish ||
        route_is_wrapper(next[FUNCTION_clFinish], FUNCTION_clFinish))
        return CL_SUCCESS;
    const struct route *route = route_open(INJECTION_LAYER, next, count);
    if (!route)
        return CL_SUCCESS;
    route_pin_library(next[FUNCTION_clFinish]);
    union dispatch *table = &tables[route - routes];
    *table = route->cl;
    route_fill(route, table->slots, count);
    *count_out = (cl_uint)smaller(count, CORE_FUNCTION_COUNT);
    *table_out = table->slots;
    return CL_SUCCESS;
}

EXPORT cl_int clInitLayerWithProperties(cl_uint count, const any_function *next, cl_uint *count_out,
                                        const any_function **table_out, const void *properties) {
    (void)properties;
    return clInitLayer(count, next, count_out, table_out);
}

/* Loaders call this on dlclose as well as at exit, so it ends nothing. */
EXPORT cl_int clDeinitLayer(void) {
    return CL_SUCCESS;
}
