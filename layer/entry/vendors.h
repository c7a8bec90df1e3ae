/* Finds the drivers that a loader would open. */
#pragma once

/* Calls `visit` with each driver's library name, perhaps more than once. */
void vendors_each(void (*visit)(const char *library));
