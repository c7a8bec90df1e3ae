/* The budget holds on disk, and twice over on devices, where each checkpoint has up to two copies.
 * One that the user did not set stretches where there is plenty of room. */
#pragma once

#include "checkpoint/capture.h"

void budget_start(void);
void budget_forked(void);

/* Makes room for a capture's shadows, or skips it. */
bool budget_reserve_shadows(struct capture *capture);
void budget_release_shadows(struct capture *capture);

/* These four are for the storing thread alone. */
/* How far so many more bytes would pass the budget. */
uint64_t budget_lacking_disk(uint64_t bytes);
void budget_spend_disk(uint64_t bytes);
void budget_refund_disk(uint64_t bytes);
bool budget_skip_for_disk(struct capture *capture, uint64_t needed_bytes);
