/* Totals of what --max-size keeps out of the log. They are cells of mapped rows, so they too survive a kill.
 */
#pragma once

#include "track/calls.h"

/* Those of one kind of command, device and kernel. */
struct totals;

void dropped_call(const struct call *call, bool is_blocking);

/* NULL if no row could be made. `kernel` is NULL but for launches. */
struct totals *dropped_totals(int8_t kind, const struct object *queue, struct object *kernel);
void dropped_command(struct totals *totals, size_t bytes);
void dropped_completion(struct totals *totals, const struct completions_row *row);

/* These have no totals but their number, which goes into `notes`. */
void dropped_range(void);
void dropped_pause(void);
void dropped_exit(void);

void dropped_forked(void);
