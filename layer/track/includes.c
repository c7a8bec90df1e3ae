/* Keeps the files that a source includes, when it is built: by the time of a replay they may be gone.
 * Every `#include` line is followed, whatever conditions surround it. A line whose file is not found gets no
 * row, and replay leaves it to the compiler. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "track/includes.h"
#include "track/macros.h"

enum { MAX_FOLDERS = 256, MAX_DEPTH = 64, MAX_FILE_BYTES = 256 << 20 };

struct file {
    struct file *next;
    dev_t device;
    ino_t inode;
    struct blob_name blob;
    char path[];
};

struct scan {
    uint32_t build;
    const char *folders[MAX_FOLDERS];
    size_t folder_count;
    struct macros macros;
    struct file *files;
};

static void scan_text(struct scan *scan, const char *parent, char *text, int depth);

static char *read_text(const char *path, size_t *size) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return NULL;
    }
    struct stat status;
    bool usable = fstat(descriptor, &status) == 0 && status.st_size <= MAX_FILE_BYTES;
    char *text = usable ? malloc((size_t)status.st_size + 1) : NULL;
    if (text && read(descriptor, text, (size_t)status.st_size) == status.st_size) {
        *size = (size_t)status.st_size;
        text[*size] = '\0';
    } else {
        free(text);
        text = NULL;
    }
    close(descriptor);
    return text;
}

/* Cuts the next word out of `*rest`, without its quotes; NULL at the end. */
static char *next_word(char **rest) {
    char *from = *rest + strspn(*rest, " \t\r\n");
    char *word = from;
    char *to = from;
    bool quoted = false;
    for (; *from && (quoted || !strchr(" \t\r\n", *from)); from++) {
        if (*from == '"') {
            quoted = !quoted;
        } else {
            *to++ = *from;
        }
    }
    bool found = from != word;
    *rest = *from ? from + 1 : from;
    *to = '\0';
    return found ? word : NULL;
}

static void define(struct scan *scan, const char *definition, const char *separators) {
    struct slice name = identifier_at(definition);
    const char *value = definition + name.length;
    if (name.length && *value && strchr(separators, *value)) {
        macros_define(&scan->macros, name, (struct slice){value + 1, strlen(value + 1)});
    }
}

static void read_options(struct scan *scan, char *rest) {
    for (char *word = next_word(&rest); word; word = next_word(&rest)) {
        bool is_folder = strncmp(word, "-I", 2) == 0;
        if (!is_folder && strncmp(word, "-D", 2) != 0) {
            continue;
        }
        const char *value = word[2] ? word + 2 : next_word(&rest);
        if (value && !is_folder) {
            define(scan, value, "=");
        } else if (value && scan->folder_count < MAX_FOLDERS) {
            scan->folders[scan->folder_count++] = value;
        }
    }
}

static bool exists_in(struct slice folder, const char *name, char path[PATH_MAX], struct stat *status) {
    int length = snprintf(path, PATH_MAX, "%.*s%s%s", (int)folder.length, folder.start,
                          folder.length ? "/" : "", name);
    return length < PATH_MAX && stat(path, status) == 0 && S_ISREG(status->st_mode);
}

/* As compilers search: beside the including file, in each -I folder, then in the working folder. */
static bool locate(const struct scan *scan, const char *beside, const char *name, char path[PATH_MAX],
                   struct stat *status) {
    if (name[0] != '/') {
        const char *slash = beside ? strrchr(beside, '/') : NULL;
        if (beside &&
            exists_in((struct slice){beside, slash ? (size_t)(slash - beside) : 0}, name, path, status)) {
            return true;
        }
        for (size_t index = 0; index < scan->folder_count; index++) {
            if (exists_in((struct slice){scan->folders[index], strlen(scan->folders[index])}, name, path,
                          status)) {
                return true;
            }
        }
    }
    return exists_in((struct slice){"", 0}, name, path, status);
}

static const struct file *keep_file(struct scan *scan, const char *path, const struct stat *status,
                                    int depth) {
    for (const struct file *file = scan->files; file; file = file->next) {
        if (file->device == status->st_dev && file->inode == status->st_ino) {
            return file;
        }
    }
    size_t size = 0;
    char *text = read_text(path, &size);
    struct file *file = text ? malloc(sizeof *file + strlen(path) + 1) : NULL;
    if (file && blob_store(text, size, &file->blob)) {
        memcpy(file->path, path, strlen(path) + 1);
        file->device = status->st_dev;
        file->inode = status->st_ino;
        file->next = scan->files;
        scan->files = file;
        scan_text(scan, file->path, text, depth + 1);
    } else {
        free(file);
        file = NULL;
    }
    free(text);
    return file;
}

static void follow(struct scan *scan, const char *parent, uint32_t line, const char *operand, int depth) {
    /* On the heap, because this recurses on a thread whose stack may be small. */
    struct {
        char name[PATH_MAX];
        char path[PATH_MAX];
        struct stat status;
    } *found = malloc(sizeof *found);
    const struct file *file = NULL;
    if (found && macros_file_name(&scan->macros, operand, found->name, sizeof found->name) &&
        locate(scan, *operand == '<' ? NULL : parent, found->name, found->path, &found->status)) {
        file = keep_file(scan, found->path, &found->status, depth);
    }
    if (file) {
        includes_write(&(struct includes_row){
            .build = scan->build,
            .parent = bytes_of_text(parent),
            .line = line,
            .path = bytes_of_text(file->path),
            .code = file->blob.text,
        });
    }
    free(found);
}

/* What follows `#name` on the line; NULL if the line is something else. */
static const char *directive(const char *line, const char *name) {
    line += strspn(line, " \t");
    if (*line != '#') {
        return NULL;
    }
    line += 1 + strspn(line + 1, " \t");
    size_t length = strlen(name);
    bool matches = identifier_at(line).length == length && strncmp(line, name, length) == 0;
    return matches ? line + length + strspn(line + length, " \t") : NULL;
}

static void scan_text(struct scan *scan, const char *parent, char *text, int depth) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (depth > MAX_DEPTH) {
        return;
    }
    text += strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0 ? strlen(byte_order_mark) : 0;
    for (uint32_t number = 1; text; number++) {
        const char *line = strsep(&text, "\n");
        const char *operand = directive(line, "include");
        const char *definition = directive(line, "define");
        if (operand) {
            follow(scan, parent, number, operand, depth);
        } else if (definition && strpbrk(definition, "\"</.")) {
            define(scan, definition, " \t");
        }
    }
}

void includes_keep(struct object *program, const char *build_options) {
    char path[PATH_MAX];
    if (program->program.form != BUILDS_FORM_SOURCE || program->program.code_count == 0 ||
        !blob_path(&program->program.codes[0].blob, path)) {
        return;
    }
    size_t size = 0;
    struct scan scan = {.build = program->program.build.id};
    char *source = read_text(path, &size);
    char *words = strdup(build_options ? build_options : "");
    if (source && words) {
        read_options(&scan, words);
        scan_text(&scan, NULL, source, 0);
    }
    while (scan.files) {
        struct file *file = scan.files;
        scan.files = file->next;
        free(file);
    }
    macros_free(&scan.macros);
    free(words);
    free(source);
}
