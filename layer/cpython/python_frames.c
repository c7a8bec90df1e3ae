#include "cpython/python_frames.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "base/files.h"
#include "base/hash.h"
#include "cpython/python_lines.h"
#include "generated/log/tables.h"

enum { MAX_FRAMES = 256, MAX_LETTERS = 4096, MAX_LINE_TABLE_BYTES = 1 << 24 };
/* These are the same in every version. */
enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16, BYTES_CONTENT = 32, TEXT_STATE = 32 };
enum { FRAME_BYTES = 112, CODE_BYTES = 144, REFERENCE_TAGS = 3, NONE = -1 };

/* Offsets from each version's headers, for 64-bit builds with a GIL. In others, no code has its type. */
static const struct layout {
    unsigned minor;
    /* In a thread's state, and then in its `_PyCFrame` if it has one. */
    int thread_frame, cframe_frame;
    int frame_caller, frame_code, frame_instruction;
    int code_file, code_name, code_first_line, code_line_table;
    /* NONE where a frame has its instruction's number, not its address. */
    int code_instructions;
    int ascii_content, text_content;
} LAYOUTS[] = {
    {9, 24, NONE, 24, 32, 104, 104, 112, 40, 120, NONE, 48, 72},
    {10, 24, NONE, 24, 32, 96, 104, 112, 40, 120, NONE, 48, 72},
    {11, 56, 8, 48, 32, 56, 112, 120, 72, 136, 184, 48, 72},
    {12, 56, 0, 8, 0, 56, 112, 120, 68, 136, 192, 40, 56},
    {13, 72, NONE, 8, 0, 56, 112, 120, 68, 136, 200, 40, 56},
    {14, 72, NONE, 8, 0, 56, 112, 120, 68, 136, 208, 40, 56},
};

/* Threads may race to find these, and store the same. A lock could deadlock with the dynamic loader's. */
static atomic_bool has_looked;
static const struct layout *_Atomic layout;
/* It only reads thread-local storage, and gives NULL before and after the interpreter's life. */
static void *(*_Atomic this_thread_state)(void);
static atomic_uintptr_t code_type;

struct frame {
    uintptr_t file, name, line_table;
    int64_t first_line, offset;
};

struct walk {
    uintptr_t next;
    unsigned steps;
};

/* The program and the libraries that it is linked with are listed before the dynamic loader. */
static int holds_for_good(struct dl_phdr_info *module, size_t size, void *symbol) {
    (void)size;
    uintptr_t loader = getauxval(AT_BASE);
    if (!loader || module->dlpi_addr == loader)
        return -1;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)symbol - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return 1;
    return 0;
}

/* NULL for a symbol of a library that the application may unload. RTLD_DEFAULT would keep that loaded, and
 * its symbols would then hide those of the next interpreter. */
static void *lasting_symbol(const char *name) {
    void *program = dlopen(NULL, RTLD_LAZY);
    void *symbol = program ? dlsym(program, name) : NULL;
    return symbol && dl_iterate_phdr(holds_for_good, symbol) == 1 ? symbol : NULL;
}

static void find_interpreter(void) {
    void *symbol = lasting_symbol("Py_GetVersion");
    const char *version = symbol ? ((const char *(*)(void))symbol)() : "";
    unsigned long minor = strncmp(version, "3.", 2) == 0 ? strtoul(version + 2, NULL, 10) : 0;
    this_thread_state = (void *(*)(void))lasting_symbol("PyGILState_GetThisThreadState");
    code_type = (uintptr_t)lasting_symbol("PyCode_Type");
    /* The application must not find our failures there. */
    dlerror();
    for (size_t index = 0; index < COUNT_OF(LAYOUTS); index++)
        if (LAYOUTS[index].minor == minor && this_thread_state && code_type && sizeof(void *) == 8)
            layout = &LAYOUTS[index];
    has_looked = true;
}

static bool read_all(void *to, uintptr_t from, size_t size) {
    return memory_read(to, (const void *)from, size) == size;
}

static uintptr_t read_word(uintptr_t object, int offset) {
    uintptr_t word = 0;
    return object && read_all(&word, object + (size_t)offset, sizeof word) ? word : 0;
}

static uintptr_t word_in(const uint8_t *copy, int offset) {
    uintptr_t word = 0;
    memcpy(&word, copy + offset, sizeof word);
    return word;
}

static int32_t int_in(const uint8_t *copy, int offset) {
    int32_t value = 0;
    memcpy(&value, copy + offset, sizeof value);
    return value;
}

static struct walk walk_begin(void) {
    if (!has_looked)
        find_interpreter();
    if (!layout)
        return (struct walk){0};
    uintptr_t first = read_word((uintptr_t)this_thread_state(), layout->thread_frame);
    return (struct walk){layout->cframe_frame == NONE ? first : read_word(first, layout->cframe_frame), 0};
}

/* Passes over the frames without code that mark where C entered the interpreter. */
static bool walk_next(struct walk *walk, struct frame *found) {
    while (walk->next && walk->steps++ < MAX_FRAMES) {
        uint8_t frame[FRAME_BYTES], code[CODE_BYTES];
        if (!read_all(frame, walk->next, (size_t)layout->frame_instruction + sizeof(uintptr_t)))
            return false;
        walk->next = word_in(frame, layout->frame_caller);
        uintptr_t address = word_in(frame, layout->frame_code) & ~(uintptr_t)REFERENCE_TAGS;
        if (!read_all(code, address, sizeof code) || word_in(code, OBJECT_TYPE) != code_type)
            continue;
        *found = (struct frame){.file = word_in(code, layout->code_file),
                                .name = word_in(code, layout->code_name),
                                .line_table = word_in(code, layout->code_line_table),
                                .first_line = int_in(code, layout->code_first_line)};
        if (layout->code_instructions == NONE)
            found->offset = (int64_t)int_in(frame, layout->frame_instruction) * (layout->minor == 9 ? 1 : 2);
        else
            found->offset = (int32_t)(word_in(frame, layout->frame_instruction) - address -
                                      (size_t)layout->code_instructions);
        return true;
    }
    return false;
}

uint64_t python_stack_hash(void) {
    struct {
        uint64_t hash;
        struct frame frame;
    } chain = {0};
    for (struct walk walk = walk_begin(); walk_next(&walk, &chain.frame);)
        chain.hash = hash_of(&chain, sizeof chain);
    return chain.hash;
}

/* A file's name that is no UTF-8 has a surrogate for each such byte. */
static uint8_t *put_utf8(uint8_t *at, uint32_t letter) {
    if (letter < 0x80 || (letter >= 0xDC80 && letter <= 0xDCFF)) {
        *at++ = (uint8_t)letter;
        return at;
    }
    unsigned following = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
    *at++ = (uint8_t)(0xFF80U >> following | letter >> 6 * following);
    while (following--)
        *at++ = (uint8_t)(0x80 | (letter >> 6 * following & 63));
    return at;
}

/* The result is to be freed. It is empty unless the string is compact, as those of compiled code are. */
static struct bytes read_text(uintptr_t text) {
    uintptr_t state = read_word(text, TEXT_STATE), letters = read_word(text, OBJECT_LENGTH);
    size_t width = state >> 2 & 7;
    bool is_compact = state >> 5 & 1, is_ascii = state >> 6 & 1;
    if (!is_compact || !letters || letters > MAX_LETTERS || width > 4)
        return (struct bytes){0};
    uint8_t *utf8 = malloc(letters * (4 + width)), *end = utf8;
    uintptr_t content = text + (size_t)(is_ascii ? layout->ascii_content : layout->text_content);
    if (!utf8 || !read_all(utf8 + 4 * letters, content, letters * width))
        return (struct bytes){utf8, 0};
    for (size_t index = 0; index < letters; index++) {
        uint32_t letter = 0;
        memcpy(&letter, utf8 + 4 * letters + index * width, width);
        end = put_utf8(end, letter);
    }
    return (struct bytes){utf8, (size_t)(end - utf8)};
}

static int64_t line_of(const struct frame *frame) {
    size_t size = read_word(frame->line_table, OBJECT_LENGTH);
    void *table = size <= MAX_LINE_TABLE_BYTES ? malloc(size + 1) : NULL;
    int64_t line =
        table && read_all(table, frame->line_table + BYTES_CONTENT, size)
            ? python_line(layout->minor, (struct bytes){table, size}, frame->first_line, frame->offset)
            : 0;
    free(table);
    return line;
}

void python_stack_write(uint32_t stack) {
    struct frame frame;
    for (struct walk walk = walk_begin(); walk_next(&walk, &frame);) {
        int64_t line = line_of(&frame);
        struct python_frames_row row = {.stack = stack,
                                        .depth = walk.steps,
                                        .file = read_text(frame.file),
                                        .function = read_text(frame.name),
                                        .line = (uint32_t)line};
        if (line > 0 && row.file.size)
            python_frames_write(&row);
        free((void *)row.file.data);
        free((void *)row.function.data);
    }
}
