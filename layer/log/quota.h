/* --max-size. A little below that limit, calls and commands stop getting rows and are only counted. */
#pragma once

#include "log/writer.h"

/* `ranks` share the size equally, and a rank's share is for all the folders whose names begin with `prefix`.
 * With 0 ranks, this process shares the size with all that it finds in the trace. */
void quota_start(unsigned ranks, const char *prefix);

/* The most that one batch should take. */
size_t quota_batch_bytes(void);
/* Counts a new batch. It is never refused, so that logged commands can get their completions. */
void quota_charge(const struct table *table, size_t bytes);
/* Counts a blob, if there is room for it. */
bool quota_admit(size_t bytes);
