/* A process may hold two copies of this library, such as a registered one and the launcher's. The first that
 * OPENCL_LAYERS, OCL_ICD_FILENAMES or LD_PRELOAD names does the recording. */
#pragma once

/* That copy's handle; NULL if it is this one, or if none is named. */
void *other_copy_in_charge(void);
