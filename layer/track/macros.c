#include "track/macros.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 8 };

struct macro {
    struct macro *next;
    char *value;
    bool ambiguous;
    char name[];
};

struct output {
    char *next;
    char *end;
};

struct slice identifier_at(const char *text) {
    return (struct slice){text,
                          strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")};
}

static bool equals(const char *text, struct slice slice) {
    return strncmp(text, slice.start, slice.length) == 0 && text[slice.length] == '\0';
}

static struct macro *find(const struct macros *macros, struct slice name) {
    struct macro *macro = macros->first;
    while (macro && !equals(macro->name, name)) {
        macro = macro->next;
    }
    return macro;
}

void macros_define(struct macros *macros, struct slice name, struct slice value) {
    struct macro *macro = find(macros, name);
    if (macro) {
        macro->ambiguous |= !equals(macro->value, value);
        return;
    }
    macro = calloc(1, sizeof *macro + name.length + value.length + 2);
    if (macro) {
        memcpy(macro->name, name.start, name.length);
        macro->value = memcpy(macro->name + name.length + 1, value.start, value.length);
        macro->next = macros->first;
        macros->first = macro;
    }
}

void macros_free(struct macros *macros) {
    while (macros->first) {
        struct macro *macro = macros->first;
        macros->first = macro->next;
        free(macro);
    }
}

static bool put(struct output *output, const char *start, size_t length) {
    if (length >= (size_t)(output->end - output->next)) {
        return false;
    }
    memcpy(output->next, start, length);
    output->next += length;
    *output->next = '\0';
    return true;
}

static bool expand(const struct macros *macros, const char *text, struct output *output, int nesting) {
    while (*text && strncmp(text, "//", 2) != 0 && strncmp(text, "/*", 2) != 0) {
        if (*text == '"' || *text == '<') {
            return put(output, text + 1, strcspn(text + 1, "\">"));
        }
        struct slice word = identifier_at(text);
        const struct macro *macro = word.length ? find(macros, word) : NULL;
        size_t length = word.length ? word.length : 1;
        bool is_call = word.length && text[length + strspn(text + length, " \t")] == '(';
        if (macro && !is_call) {
            if (macro->ambiguous || nesting == MAX_NESTING ||
                !expand(macros, macro->value, output, nesting + 1)) {
                return false;
            }
        } else if (!is_call && !strchr("() \t\r", *text) && !put(output, text, length)) {
            return false;
        }
        text += length;
    }
    return true;
}

bool macros_file_name(const struct macros *macros, const char *operand, char *name, size_t capacity) {
    struct output output = {name, name + capacity};
    return expand(macros, operand, &output, 0) && output.next != name;
}
