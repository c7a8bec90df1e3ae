/* The map from handles to objects, and the memory of the objects. Lookups take no lock, and writers take one
 * of many. That memory is never given back, so a lookup that races with a release reads no freed memory. */
#pragma once

#include "track/objects.h"

/* An uninitialised object; NULL if memory ran out. */
struct object *handles_allocate(const void *handle);
/* Replaces any object that had the same handle. */
void handles_insert(struct object *object);
/* Removes the object from the map if it is still there, and recycles its memory. */
void handles_free(struct object *object);

void handles_each(void (*action)(struct object *));
void handles_forked(void);
