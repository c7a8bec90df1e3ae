/* The layer's own thread, which waits for captures' copies, stores them and frees them. */
#pragma once

#include "checkpoint/capture.h"

/* Whether the thread runs; it is started on first use. */
bool store_ready(void);

/* Takes the capture over. One with id 0 belongs to a rejected launch, and is only freed. */
void store_submit(struct capture *capture);

void store_forked(void);
