/* Memory that a kernel cannot write needs no second copy. */
#pragma once

#include "checkpoint/capture.h"

/* Sets `is_read_only` of the capture's regions. */
void read_only_mark_regions(struct capture *capture, const struct launch *launch);
