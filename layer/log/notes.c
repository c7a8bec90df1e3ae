#include "log/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/files.h"
#include "generated/log/tables.h"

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
