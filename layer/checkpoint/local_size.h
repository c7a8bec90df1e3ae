/* Copies cannot be taken back once they are enqueued, so a launch that is bound to be rejected gets none. */
#pragma once

#include "track/launch.h"

/* Whether OpenCL obliges the driver to reject the launch's local size. False wherever that is not certain. */
bool local_size_is_invalid(const struct launch *launch);
