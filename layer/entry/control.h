/* The control API, behind clprof.h and the Python package. It may be called before any OpenCL call. */
#pragma once

#include "base/compiler.h"

EXPORT void clprof_range_push(const char *name);
EXPORT void clprof_range_pop(void);
EXPORT void clprof_pause(void);
EXPORT void clprof_resume(void);
