/* Packs a call's arguments as MessagePack values; docs/calls.md has the format. Each function writes
 * one value at `at` and returns its end. It may write up to 7 zeros beyond. */
#pragma once

#include "track/calls.h"

enum { PACKED_OBJECT = 1, PACKED_EVENT = 2, PACKED_ADDRESS = 3 };

enum element {
    ELEMENT_UNSIGNED_32,
    ELEMENT_SIGNED_32,
    ELEMENT_UNSIGNED_64,
    ELEMENT_HANDLE,
    ELEMENT_ADDRESS,
    ELEMENT_TEXT,
    ELEMENT_FORMAT,
};

#define ELEMENT_NUMBER(type)                                                                                 \
    _Generic((type)0, uint32_t                                                                               \
             : ELEMENT_UNSIGNED_32, int32_t                                                                  \
             : ELEMENT_SIGNED_32, default                                                                    \
             : ELEMENT_UNSIGNED_64)

ALWAYS_INLINE uint8_t *pack_null(uint8_t *at) {
    *at = 0xC0;
    return at + 1;
}

ALWAYS_INLINE uint8_t *put_big_endian(uint8_t *at, uint64_t value, size_t bytes) {
    uint64_t swapped = __builtin_bswap64(value << (64 - 8 * bytes));
    memcpy(at, &swapped, sizeof swapped);
    return at + bytes;
}

/* MessagePack's families come in widths of 1, 2, 4 and 8 bytes, with consecutive heads. */
ALWAYS_INLINE unsigned width_step(uint64_t value) {
    return (unsigned)(value > UINT8_MAX) + (value > UINT16_MAX) + (value > UINT32_MAX);
}

ALWAYS_INLINE uint8_t *pack_unsigned(uint8_t *at, uint64_t value) {
    if (value < 0x80) {
        *at = (uint8_t)value;
        return at + 1;
    }
    unsigned step = width_step(value);
    *at = (uint8_t)(0xCC + step);
    return put_big_endian(at + 1, value, 1U << step);
}

ALWAYS_INLINE uint8_t *pack_signed(uint8_t *at, int32_t value) {
    if (value >= 0)
        return pack_unsigned(at, (uint64_t)value);
    *at = 0xD2;
    return put_big_endian(at + 1, (uint32_t)value, 4);
}

ALWAYS_INLINE uint8_t *pack_tagged(uint8_t *at, uint8_t tag, uint64_t value) {
    unsigned step = width_step(value);
    at[0] = (uint8_t)(0xD4 + step);
    at[1] = tag;
    return put_big_endian(at + 2, value, 1U << step);
}

ALWAYS_INLINE uint8_t *pack_address(uint8_t *at, const void *address) {
    return address ? pack_tagged(at, PACKED_ADDRESS, (uintptr_t)address) : pack_null(at);
}

uint8_t *pack_handle(uint8_t *at, const void *handle);

/* The call's first argument, which may have been released by now. */
ALWAYS_INLINE uint8_t *pack_subject(uint8_t *at, const struct call *call, const void *handle) {
    if (UNLIKELY(!call->subject_id))
        return pack_handle(at, handle);
    return pack_tagged(at, call->subject_is_event ? PACKED_EVENT : PACKED_OBJECT, call->subject_id);
}

ALWAYS_INLINE uint8_t *pack_new_event(uint8_t *at, const cl_event *event, uint64_t id) {
    return event && id ? pack_tagged(at, PACKED_EVENT, id) : pack_address(at, event);
}

uint8_t *pack_element(uint8_t *at, const void *element, enum element type);

/* These follow the application's pointers. After a failed call, even invalid ones cause no fault. */
uint8_t *pack_text(uint8_t *at, const struct call *call, const char *text);
uint8_t *pack_bytes(uint8_t *at, const struct call *call, const void *data, size_t size);
uint8_t *pack_answer(uint8_t *at, const struct call *call, const void *data, size_t size);
uint8_t *pack_kernel_argument(uint8_t *at, const struct call *call, const void *value, size_t size);
uint8_t *pack_array(uint8_t *at, const struct call *call, const void *items, size_t count, enum element type);
/* `step` is 2 for keys and values. The 0 that ends the list is left out. */
uint8_t *pack_properties(uint8_t *at, const struct call *call, const void *list, size_t step,
                         enum element type);
uint8_t *pack_image_format(uint8_t *at, const struct call *call, const cl_image_format *format);
uint8_t *pack_image_desc(uint8_t *at, const struct call *call, const cl_image_desc *description);
