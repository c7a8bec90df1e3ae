/* The values of a row. For each table, generated/log/tables.h has `struct NAME_row`, with a field for each
 * column, and `bool NAME_write(const struct NAME_row *)`, which any thread may call:
 *
 *     notes_write(&(struct notes_row){.time_ns = clock_system_ns(), .code = "x", .value = SOME(3)});
 *
 *     number, BOOL      its C type; if nullable, `struct maybe_*`, which is null unless set with SOME
 *     TEXT              `const char *`, made valid UTF-8; NULL is null if that is allowed, else empty
 *     BYTES             `struct bytes`; NULL data likewise
 *     FUNCTION          FUNCTION_clFinish and so on
 *     CHOICE            TABLE_COLUMN_CHOICE, such as COMMANDS_KIND_HOST_TO_DEVICE
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const void *data;
    size_t size;
};

static inline struct bytes bytes_of_text(const char *text) {
    return (struct bytes){text, text ? strlen(text) : 0};
}

#define DECLARE_MAYBE(name, type)                                                                            \
    struct maybe_##name {                                                                                    \
        bool known;                                                                                          \
        type value;                                                                                          \
    }

DECLARE_MAYBE(bool, bool);
DECLARE_MAYBE(i8, int8_t);
DECLARE_MAYBE(i16, int16_t);
DECLARE_MAYBE(i32, int32_t);
DECLARE_MAYBE(i64, int64_t);
DECLARE_MAYBE(u8, uint8_t);
DECLARE_MAYBE(u16, uint16_t);
DECLARE_MAYBE(u32, uint32_t);
DECLARE_MAYBE(u64, uint64_t);
DECLARE_MAYBE(f64, double);

/* clang-format off */
#define SOME(content) {true, (content)}
#define SOME_IF(condition, content) {(condition), (condition) ? (content) : 0}
/* clang-format on */
