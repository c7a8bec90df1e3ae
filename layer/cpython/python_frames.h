/* --stacks: the calling thread's frames in CPython 3.9 to 3.14, if the process is such an interpreter.
 *
 * Bindings call OpenCL with the GIL released. Taking it could deadlock, and ends the thread if the
 * interpreter is finalising, so the frames are read from memory instead. They stand still while their thread
 * is in C, but finalising frees those of daemon threads, so every read is one that cannot fault.
 */
#pragma once

#include <stdint.h>

/* Tells the frames, and the instruction that each has reached, from others. It is 0 with no frames. */
uint64_t python_stack_hash(void);
void python_stack_write(uint32_t stack);
