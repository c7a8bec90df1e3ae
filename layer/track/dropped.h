/* Totals of the calls and commands that --max-size drops. They are cells of mapped rows, so they survive a
 * kill. */
#pragma once

#include "track/calls.h"

/* The totals of one kind of command, device and kernel. */
struct totals;

void dropped_call(const struct call *call, bool is_blocking);

/* NULL if no row could be made. `kernel` is NULL except for launches. */
struct totals *dropped_totals(int8_t kind, const struct object *queue, struct object *kernel);
void dropped_command(struct totals *totals, size_t bytes);
void dropped_completion(struct totals *totals, const struct completions_row *row);

void dropped_forked(void);
