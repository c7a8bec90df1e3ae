/* --stacks: the return addresses of each call, the modules in which they lie, and its Python frames. */
#pragma once

#include "track/threads.h"

/* The id of the calling thread's stack, less the layer's own frames. */
uint32_t stack_capture(struct thread *thread);
void stack_log(struct thread *thread, uint32_t stack, int64_t start_ns);

void stacks_forked(void);
