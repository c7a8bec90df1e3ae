/* Sets the layer up when a loader, the preload library or the control API first reaches it. */
#pragma once

#include <stdbool.h>

/* Reads the options and registers the hooks, once. Returns whether this copy of the library records. */
bool startup(void);

/* A process may hold two copies of this library, such as a registered one and the launcher's. The first that
 * OPENCL_LAYERS, OCL_ICD_FILENAMES or LD_PRELOAD names does the recording. Returns that copy's handle; NULL
 * if it is this one, or if none is named. */
void *other_recording_copy(void);
