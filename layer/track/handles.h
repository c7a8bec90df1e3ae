/* The map from handles to objects, and the memory of the objects. Lookups take no lock, and writers take one
 * of many. That memory is never given back, so a lookup that races with a release reads nothing wild. */
#pragma once

#include "track/objects.h"

/* Uninitialised; NULL if memory ran out. */
struct object *handles_allocate(const void *handle);
/* Replaces any object that had the same handle. */
void handles_insert(struct object *object);
/* Removes it if it is still there, and takes its memory back. */
void handles_free(struct object *object);

void handles_each(void (*action)(struct object *));
void handles_forked(void);
