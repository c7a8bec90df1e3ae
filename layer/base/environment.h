/* Some loaders split a variable's list by overwriting its colons, so that later loaders and child processes
 * see only the first entry. The layer puts itself first, and would thereby hide their drivers. */
#pragma once

/* The variable as the process was given it, to be freed; NULL if it is unset. */
char *environment_original(const char *name);

/* Puts the colons back, once the loader has read them. */
void environment_restore(const char *name);
