/* On a CPU, most of a copy's time goes on faulting in the new buffer's pages, unless they are huge ones. */
#pragma once

#include "checkpoint/capture.h"

/* A buffer whose pages are freed with it. NULL if it is too small to gain, or could not be made. */
cl_mem huge_pages_buffer(const struct capture *capture, size_t bytes);
