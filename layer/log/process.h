/* The process's folder in the trace. Nothing is made until its first OpenCL call, since the helpers that a
 * driver starts inherit the layer too. */
#pragma once

#include <stdatomic.h>

#include "api/route.h"

/* The reasons why calls and commands are not logged at present. Objects are tracked regardless. */
enum { MUTED_BY_PAUSE = 1, MUTED_BY_FAILURE = 2, MUTED_BY_SIZE = 4 };
extern atomic_uint process_muted;

/* An estimate of the time that the layer has taken between calls, on the application's threads. */
extern _Atomic int64_t process_own_ns;

/* Rows that were left out because a signal handler called OpenCL in the middle of another. */
extern _Atomic int64_t process_interrupted_rows;

/* Differs from process to process, so that ranks which run one program do not all time the same launches. */
extern uint64_t process_seed;

/* Makes the folder and its first rows, or warns why it cannot. */
bool process_open(enum injection injection);
const char *process_folder(void);

/* Stops the recording permanently after a write has failed, and warns once. */
void process_fail(int error);
bool process_can_write(void);

void process_forked(void);
