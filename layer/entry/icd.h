/* Injection as an ICD: the library reports no platform, and patches the real drivers' dispatch tables. */
#pragma once

#include <stdbool.h>

/* Whether the calling thread is still inside the loader's start-up, whose calls are not the application's. */
bool icd_is_loader_starting(void);
