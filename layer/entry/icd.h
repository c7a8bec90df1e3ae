/* The way in as an ICD that has no platform: it puts wrappers into the dispatch tables of the real drivers.
 */
#pragma once

#include <stdbool.h>

/* Whether the calling thread is still inside the loader's start-up, whose calls are not the application's. */
bool icd_is_loader_starting(void);
