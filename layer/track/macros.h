/* Just enough of a preprocessor to tell which file `#include STRING(FOLDER/name.h)` means. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Characters that belong to a longer text. */
struct slice {
    const char *start;
    size_t length;
};

struct macros {
    struct macro *first;
};

/* The identifier with which `text` starts; it may be empty. */
struct slice identifier_at(const char *text);

/* An object-like macro. Conditions are not followed, so a name with two different values has none. */
void macros_define(struct macros *macros, struct slice name, struct slice value);
void macros_free(struct macros *macros);

/* Expands `operand` into a file's name, taking each function-like macro for one that makes a string. */
bool macros_file_name(const struct macros *macros, const char *operand, char *name, size_t capacity);
