/* The layer's own thread, which waits for captures' copies, stores them and frees them. */
#pragma once

#include "checkpoint/capture.h"

/* Whether the thread runs; it is started on first use. */
bool store_ready(void);

/* Takes the capture over. One with id 0 belongs to a rejected launch, and is only freed. */
void store_submit(struct capture *capture);

/* Lets finished checkpoints reach the disk, so that storing them neither piles up nor competes with later
 * launches, and a crash loses none. */
void store_drain(void);
/* Waits for the copies of rejected launches. They may still have to read the application's memory, and the
 * application has no event by which to wait for them. */
void store_await_orphans(void);

void store_exit(void);
void store_forked(void);
