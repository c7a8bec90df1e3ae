#include "log/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "generated/tables.h"
#include "log/clock.h"
#include "log/files.h"

enum { MESSAGE_BYTES = 1024 };

void say(const char *format, ...) {
    struct interlude interlude = interlude_begin();
    char message[MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    dprintf(STDERR_FILENO, "clprof: %s\n", message);
    interlude_end(interlude);
}

void note(const char *code, uint64_t object, int64_t value, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    notes_write(&(struct notes_row){
        .time_ns = clock_system_ns(),
        .code = code,
        .object = SOME_IF(object != 0, (uint32_t)object),
        .value = SOME_IF(value != 0, value),
        .message = message,
    });
}
