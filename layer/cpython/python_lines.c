#include "cpython/python_lines.h"

enum { FIRST_ONE_LINE_FORM = 10, NO_COLUMNS_FORM = 13, NO_LOCATION_FORM = 15, NO_LINE_STEP = -128 };

/* 3.9: each pair steps to the start of a line. */
static int64_t from_line_starts(const uint8_t *at, const uint8_t *end, int64_t line, int64_t offset) {
    for (; end - at >= 2 && at[0] <= offset; at += 2) {
        offset -= at[0];
        line += (int8_t)at[1];
    }
    return line;
}

/* 3.10: each pair is a run of bytecode, and the step to its line. */
static int64_t from_runs(const uint8_t *at, const uint8_t *end, int64_t line, int64_t offset) {
    for (; end - at >= 2; at += 2) {
        bool has_line = (int8_t)at[1] != NO_LINE_STEP;
        line += has_line ? (int8_t)at[1] : 0;
        offset -= at[0];
        if (offset < 0)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits a byte, the lowest first, with the sign in the lowest of all. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end) {
    int64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 36; shift += 6, at++) {
        value |= (int64_t)(*at & 63) << shift;
        if (!(*at & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Since 3.11: only an entry's first byte has its top bit set. It holds a form and a count of instructions. */
static int64_t from_locations(const uint8_t *at, const uint8_t *end, int64_t line, int64_t offset) {
    for (; at < end; at++) {
        if (!(*at & 128))
            continue;
        int form = *at >> 3 & 15;
        if (form >= NO_COLUMNS_FORM && form != NO_LOCATION_FORM)
            line += signed_varint(at + 1, end);
        else if (form >= FIRST_ONE_LINE_FORM && form < NO_COLUMNS_FORM)
            line += form - FIRST_ONE_LINE_FORM;
        offset -= 2 * (int64_t)((*at & 7) + 1);
        if (offset < 0)
            return form == NO_LOCATION_FORM ? 0 : line;
    }
    return 0;
}

int64_t python_line(unsigned minor, struct bytes table, int64_t first_line, int64_t offset) {
    const uint8_t *at = table.data, *end = at + table.size;
    if (minor >= 11)
        return from_locations(at, end, first_line, offset);
    return minor == 10 ? from_runs(at, end, first_line, offset)
                       : from_line_starts(at, end, first_line, offset);
}
