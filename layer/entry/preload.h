/* Injection through LD_PRELOAD. libclprof-preload.so only exports the `cl*` names: at the first call it
 * opens the libclprof.so beside it, so that all injection methods share one recording. */
#pragma once

#include "api/opencl.h"

/* In the preload library: the functions to which its exports forward. */
const union dispatch *preload_table(void);

/* In libclprof.so: replaces the loader's functions in `table` by wrappers, if there is anything to record. */
EXPORT void clprof_wrap_preloaded(union dispatch *table);
