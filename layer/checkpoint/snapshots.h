/* From shadows to blobs, a piece at a time: no memory is ever whole in the heap, and equal pieces are stored
 * once. */
#pragma once

#include "checkpoint/capture.h"

/* Blocks; the copies must be complete. Calls `progress` after each piece. Returns the bytes of disk that it
 * took, and skips the capture if it could not store all. */
uint64_t snapshots_store(struct capture *capture, void (*progress)(void));
