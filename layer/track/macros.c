#include "track/macros.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_STEPS = 1024 };

size_t identifier_length(const char *text) {
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

/* An identifier or a string is one token, and so is any other character. */
static size_t token_length(const char *text) {
    const char *quote = *text == '"' ? strchr(text + 1, '"') : NULL;
    size_t length = quote ? (size_t)(quote + 1 - text) : identifier_length(text);
    return length ? length : 1;
}

/* The `,` or `)` that ends the list item after `separator`, or else the end of the text. */
static const char *item_end(const char *separator) {
    const char *at = separator + 1;
    for (int depth = 0; *at && (depth || !strchr(",)", *at)); at += token_length(at))
        depth += (*at == '(') - (*at == ')');
    return at;
}

static const char *after_list(const char *at) {
    while (*at && *at != ')')
        at = item_end(at);
    return *at ? at + 1 : at;
}

/* Writes the argument for which `token` stands, or else the token. Both lists start at their `(`. */
static void put_token(FILE *out, const char *token, const char *parameters, const char *arguments) {
    size_t length = token_length(token);
    for (; parameters && *parameters && *parameters != ')' && *arguments && *arguments != ')';
         parameters = item_end(parameters), arguments = item_end(arguments)) {
        const char *name = parameters + 1 + strspn(parameters + 1, " \t");
        name = *name == '.' ? "__VA_ARGS__" : name;
        if (identifier_length(name) == length && strncmp(name, token, length) == 0) {
            token = arguments + 1 + strspn(arguments + 1, " \t");
            for (length = (size_t)(item_end(arguments) - token); length && token[length - 1] == ' ';)
                length--;
            break;
        }
    }
    fwrite(token, 1, length, out);
}

static void expand_before(struct expansion *expansion, const char *text, size_t end);

static void substitute(struct expansion *expansion, const char *text, size_t start, struct macro *macro) {
    size_t length = identifier_length(macro->text), size = 0, was_active_at = macro->active_at;
    const char *parameters = macro->text[length] == '(' ? macro->text + length : NULL;
    const char *body = parameters ? after_list(parameters) : macro->text + length;
    const char *arguments = text + start + length + strspn(text + start + length, " \t");
    char *result = NULL;
    if ((parameters && *arguments != '(') || ++expansion->steps > MAX_STEPS)
        return;
    FILE *out = open_memstream(&result, &size);
    if (!out)
        return;
    fwrite(text, 1, start, out);
    for (body += strspn(body, "= \t"); *body;) {
        size_t operator_length = body[strspn(body, " \t")] == '#' ? strspn(body, "# \t") : 0;
        if (!operator_length)
            put_token(out, body, parameters, arguments);
        body += operator_length ? operator_length : token_length(body);
    }
    size_t end = (size_t)ftell(out);
    fputs(parameters ? after_list(arguments) : text + start + length, out);
    macro->active_at = start + 1;
    if (fclose(out) == 0 && size < PATH_MAX)
        expand_before(expansion, result, end);
    macro->active_at = was_active_at;
    free(result);
}

/* Each substitution lies left of the last one's end, so that arguments are expanded before their call. */
static void expand_before(struct expansion *expansion, const char *text, size_t end) {
    expansion->visit(expansion->context, text);
    for (size_t start = 0; start < end; start += token_length(text + start)) {
        size_t length = identifier_length(text + start);
        for (struct macro *macro = expansion->macros; length && macro; macro = macro->next)
            if (strncmp(macro->text, text + start, length) == 0 && identifier_length(macro->text) == length &&
                (!macro->active_at || start + 1 < macro->active_at))
                substitute(expansion, text, start, macro);
    }
}

bool macros_expand(struct expansion *expansion, const char *text) {
    expand_before(expansion, text, *text == '<' ? 0 : strlen(text));
    return expansion->steps <= MAX_STEPS;
}
