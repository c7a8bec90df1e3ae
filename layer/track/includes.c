#include "track/includes.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/files.h"
#include "generated/log/tables.h"
#include "log/notes.h"
#include "track/macros.h"

enum { MAX_FOLDERS = 256, MAX_FILE_BYTES = 256 << 20 };

struct file {
    struct file *next;
    /* NULL for the source. */
    const char *path;
    /* The inode is 0 for the source and for embedded headers. */
    struct stat status;
    struct blob_name blob;
    bool is_stored;
    char *text;
};

/* A file that a directive can mean, and the name for it with its quotes or angle brackets. */
struct match {
    struct match *next;
    const struct file *file;
    char spelling[];
};

struct directive {
    struct directive *next;
    const struct file *parent;
    uint32_t line;
    const char *operand;
    bool is_conditional;
    /* Whether a file that it may mean is missing from the trace. */
    bool is_incomplete;
    struct match *matches;
};

struct includes {
    const char *folders[MAX_FOLDERS];
    size_t folder_count;
    struct macro *macros;
    struct file *files;
    struct directive *directives, **directives_end, *current;
    uint64_t hash;
    /* Everything that `allocate` gave, chained through the word before each. */
    void **blocks;
    char path[PATH_MAX], name[PATH_MAX];
};

static void *allocate(struct includes *includes, size_t size) {
    void **block = calloc(1, sizeof *block + size);
    if (!block)
        return NULL;
    *block = includes->blocks;
    includes->blocks = block;
    return block + 1;
}

static void define(struct includes *includes, const char *text) {
    struct macro *macro = allocate(includes, sizeof *macro);
    if (macro) {
        *macro = (struct macro){.next = includes->macros, .text = text};
        includes->macros = macro;
    }
}

/* Cuts the next word out of `*rest`, without its quotes; NULL at the end. */
static char *next_word(char **rest) {
    char *word = *rest + strspn(*rest, " \t\r\n"), *from = word, *to = word;
    for (bool quoted = false; *from && (quoted || !strchr(" \t\r\n", *from)); from++) {
        quoted ^= *from == '"';
        if (*from != '"' && strncmp(from, "\\\"", 2) != 0)
            *to++ = *from;
    }
    *rest = *from ? from + 1 : from;
    *to = '\0';
    return from != word ? word : NULL;
}

struct includes *includes_new(const char *build_options) {
    struct includes *includes = calloc(1, sizeof *includes);
    char *rest = includes && build_options ? allocate(includes, strlen(build_options) + 1) : NULL;
    if (includes)
        includes->directives_end = &includes->directives;
    if (rest)
        memcpy(rest, build_options, strlen(build_options) + 1);
    for (const char *word; rest && (word = next_word(&rest));) {
        bool is_folder = strncmp(word, "-I", 2) == 0;
        const char *value = !is_folder && strncmp(word, "-D", 2) != 0 ? NULL
                            : word[2]                                 ? word + 2
                                                                      : next_word(&rest);
        if (value && !is_folder)
            define(includes, value);
        else if (value && includes->folder_count < MAX_FOLDERS)
            includes->folders[includes->folder_count++] = value;
    }
    return includes;
}

/* Cuts the next line out of `*rest`, joined with its continuations and without comments or trailing space. */
static char *next_line(char **rest, uint32_t *number, bool *in_comment) {
    char *line = *rest, *from = line, *to = line;
    for (bool in_string = false; *from && *from != '\n'; from++) {
        if (*from == '\\' && from[1 + (from[1] == '\r')] == '\n') {
            from = strchr(from, '\n');
            ++*number;
        } else if (!in_string && strncmp(from, *in_comment ? "*/" : "/*", 2) == 0) {
            *in_comment = !*in_comment;
            from++;
        } else if (!in_string && !*in_comment && strncmp(from, "//", 2) == 0) {
            from += strcspn(from, "\n") - 1;
        } else if (!*in_comment) {
            in_string ^= *from == '"' && (to == line || to[-1] != '\\');
            *to++ = *from;
        }
    }
    *rest = *from ? from + 1 : NULL;
    while (to > line && strchr(" \t\r", to[-1]))
        to--;
    *to = '\0';
    return line;
}

static void parse(struct includes *includes, const struct file *file) {
    char *rest = file->text + (strncmp(file->text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    bool in_comment = false, is_conditional = includes->current && includes->current->is_conditional;
    int depth = 0;
    for (uint32_t number = 1, seen = 0; rest; number++) {
        uint32_t first_number = number;
        const char *line = next_line(&rest, &number, &in_comment);
        if (line[strspn(line, " \t")] != '#')
            continue;
        line += strspn(line, "# \t");
        const char *operand = line + identifier_length(line) + strspn(line + identifier_length(line), " \t");
        depth += (strncmp(line, "if", 2) == 0) - (strncmp(line, "endif", 5) == 0);
        seen++;
        if (strncmp(line, "define", 6) == 0) {
            /* An include guard does not count as a condition. */
            depth = seen == 2 ? 0 : depth;
            define(includes, operand);
        }
        struct directive *directive = strncmp(line, "include", 7) == 0 && identifier_length(line) == 7
                                          ? allocate(includes, sizeof *directive)
                                          : NULL;
        if (directive) {
            *directive = (struct directive){.parent = file,
                                            .line = first_number,
                                            .operand = operand,
                                            .is_conditional = is_conditional || depth > 0};
            *includes->directives_end = directive;
            includes->directives_end = &directive->next;
        }
    }
}

/* Reads the file at includes->path. `status` is NULL if that is a blob already. */
static struct file *load(struct includes *includes, const char *label, const struct stat *status) {
    size_t size = 0, label_size = label ? strlen(label) + 1 : 0;
    struct file *file = allocate(includes, sizeof *file + label_size);
    if (!file || !(file->text = file_read(includes->path, &size)))
        return NULL;
    file->path = label ? memcpy(file + 1, label, label_size) : NULL;
    file->status = status ? *status : (struct stat){0};
    file->is_stored = blob_store(file->text, size, &file->blob);
    file->next = includes->files;
    includes->files = file;
    parse(includes, file);
    return file;
}

void includes_add(struct includes *includes, const char *name, const struct blob_name *blob) {
    if (includes && blob_path(blob, includes->path))
        load(includes, name, NULL);
}

static const struct file *find_in(struct includes *includes, const char *folder, size_t length) {
    struct stat status;
    const char *name = includes->name;
    length = name[0] == '/' ? 0 : length;
    if (!path_format(includes->path, "%.*s%s%s", (int)length, folder, length ? "/" : "", name) ||
        stat(includes->path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    const struct file *file = includes->files;
    while (file && (file->status.st_dev != status.st_dev || file->status.st_ino != status.st_ino))
        file = file->next;
    if (!file && status.st_size <= MAX_FILE_BYTES && (file = load(includes, includes->path, &status)))
        includes->hash = hash_chain(hash_chain(includes->hash, name), file->blob.text);
    includes->current->is_incomplete |= !file || !file->is_stored;
    return file;
}

static const struct file *find_embedded(const struct includes *includes, bool by_basename) {
    for (const struct file *file = includes->files; file; file = file->next)
        if (file->path && !file->status.st_ino &&
            !(by_basename ? strcmp(basename(file->path), basename(includes->name))
                          : strcmp(file->path, includes->name)))
            return file;
    return NULL;
}

/* Searches as compilers do: beside the including file, in each -I folder, then in the working folder. */
static const struct file *find(struct includes *includes, bool is_quoted) {
    const char *parent = includes->current->parent->path ? includes->current->parent->path : "";
    const char *slash = strrchr(parent, '/');
    const struct file *file = find_embedded(includes, false);
    if (file || (is_quoted && (file = find_in(includes, parent, slash ? (size_t)(slash - parent) : 0))))
        return file;
    for (size_t index = 0; !file && index < includes->folder_count; index++)
        file = find_in(includes, includes->folders[index], strlen(includes->folders[index]));
    /* PoCL tries the working folder before the others, so a file there always counts for the hash. */
    const struct file *local = find_in(includes, "", 0);
    return file ? file : local ? local : find_embedded(includes, true);
}

static void follow(void *context, const char *text) {
    struct includes *includes = context;
    const char *marks = *text == '<' ? "<>" : "\"\"";
    text += *text == marks[0];
    size_t length = strcspn(text, marks + 1);
    if (!path_format(includes->name, "%.*s", (int)length, text))
        return;
    struct match **end = &includes->current->matches;
    for (; *end; end = &(*end)->next)
        if (strncmp((*end)->spelling + 1, text, length) == 0 && (*end)->spelling[length + 1] == marks[1])
            return;
    const struct file *file = find(includes, marks[0] == '"');
    if (file && file->is_stored && (*end = allocate(includes, sizeof **end + length + 3))) {
        (*end)->file = file;
        snprintf((*end)->spelling, length + 3, "%c%s%c", marks[0], includes->name, marks[1]);
    }
}

/* A file may define a macro that an earlier directive uses, so the search repeats until none is new. */
uint64_t includes_resolve(struct includes *includes) {
    for (const struct file *newest = NULL; includes && newest != includes->files;) {
        newest = includes->files;
        for (struct directive *directive = includes->directives; directive; directive = directive->next) {
            includes->current = directive;
            if (!macros_expand(&(struct expansion){includes->macros, follow, includes, 0},
                               directive->operand))
                directive->is_incomplete = true;
        }
    }
    return includes ? includes->hash : 0;
}

static bool is_matched(const struct includes *includes, const struct file *file) {
    for (const struct directive *one = includes->directives; one; one = one->next)
        for (const struct match *match = one->matches; match; match = match->next)
            if (match->file == file)
                return true;
    return false;
}

uint64_t includes_content(const struct includes *includes) {
    uint64_t sum = 0;
    for (const struct file *file = includes ? includes->files : NULL; file; file = file->next)
        if (file->path && (!file->status.st_ino || is_matched(includes, file)))
            sum += strtoull(file->blob.text, NULL, 16);
    return sum;
}

void includes_record(const struct includes *includes, uint32_t build) {
    int64_t conditional_misses = 0;
    for (const struct directive *one = includes ? includes->directives : NULL; one; one = one->next) {
        for (const struct match *match = one->matches; match; match = match->next)
            includes_write(&(struct includes_row){
                .build = build,
                .parent = bytes_of_text(one->parent->path),
                .line = one->line,
                .path = bytes_of_text(match->file->path),
                .code = match->file->blob.text,
                .spelling = bytes_of_text(match->spelling),
            });
        /* The build succeeded, so a missing file under a condition was most likely not included. */
        if (one->is_incomplete || (!one->matches && !one->is_conditional))
            note("include-not-kept", 0, 0,
                 "The file of `#include %s` (%s:%u) could not be found or stored. Replay leaves it to the "
                 "compiler, and kernels that differ only in it may count as one.",
                 one->operand, one->parent->path ? one->parent->path : "<source>", one->line);
        else
            conditional_misses += !one->matches;
    }
    if (conditional_misses)
        note("conditional-includes", 0, conditional_misses, "%s", "");
}

void includes_free(struct includes *includes) {
    for (const struct file *file = includes ? includes->files : NULL; file; file = file->next)
        free(file->text);
    for (void **block = includes ? includes->blocks : NULL, **next; block; block = next) {
        next = *block;
        free(block);
    }
    free(includes);
}
