/* Just enough of a preprocessor to tell which files `#include STRING(FOLDER/name.h)` can mean. Conditions may
 * test the driver's own macros, so they are not evaluated: a macro has all its definitions, or none. */
#pragma once

#include "base/compiler.h"

/* A definition. It points into a longer text, which must outlive it. */
struct macro {
    struct macro *next;
    /* `NAME body` or `NAME(parameters) body`; `=` may take the place of the space. */
    const char *text;
    /* One past the offset at which it is being expanded, so that it does not recurse; else 0. */
    size_t active_at;
};

struct expansion {
    struct macro *macros;
    /* Gets each result, perhaps more than once. `#` and `##` are dropped, so a name may lack its quotes. */
    void (*visit)(void *context, const char *text);
    void *context;
    unsigned steps;
};

size_t identifier_length(const char *text);

/* Visits every text to which `text` can expand. Returns false if there were too many to visit. */
bool macros_expand(struct expansion *expansion, const char *text);
