#include "track/pack.h"

#include "base/files.h"

enum {
    MAX_BYTES = 4096,
    MAX_ANSWER_BYTES = 256,
    MAX_ITEMS = 1024,
    MAX_TEXTS = 32,
    MAX_LISTED_TEXT_BYTES = 256,
    /* After a failed call, counts may be wrong, and memory beyond an array must not leak into the trace. */
    MAX_UNCHECKED_ITEMS = 16,
    MAX_UNCHECKED_BYTES = 128,
    MAX_PROPERTIES = 128,
    MAX_ITEM_BYTES = 11,
    /* No function has more parameters of unbounded size. */
    MAX_LONG_VALUES = 5,
};

_Static_assert(MAX_LONG_VALUES *MAX_ITEMS *MAX_ITEM_BYTES + 1024 <= PACKED_BYTES, "a call may not fit");

static uint8_t *pack_object(uint8_t *at, const struct object *object) {
    return pack_tagged(at, object->kind == OBJECTS_KIND_EVENT ? PACKED_EVENT : PACKED_OBJECT, object->id);
}

uint8_t *pack_handle(uint8_t *at, const void *handle) {
    const struct object *object = object_find(handle);
    return object ? pack_object(at, object) : pack_address(at, handle);
}

/* A value that was cut short is a map of one entry, from its whole length to its start. */
static uint8_t *mark_if_cut(uint8_t *at, size_t kept, size_t whole) {
    if (LIKELY(kept == whole))
        return at;
    *at = 0x81;
    return pack_unsigned(at + 1, whole);
}

static uint8_t *put_array_head(uint8_t *at, size_t count) {
    *at = count < 16 ? (uint8_t)(0x90 + count) : 0xDC;
    return count < 16 ? at + 1 : put_big_endian(at + 1, count, 2);
}

ALWAYS_INLINE uint8_t *put_bytes(uint8_t *at, const void *data, size_t kept, size_t whole) {
    unsigned step = width_step(kept);
    at = mark_if_cut(at, kept, whole);
    *at = (uint8_t)(0xC4 + step);
    at = put_big_endian(at + 1, kept, 1U << step);
    memcpy(at, data, kept);
    return at + kept;
}

static uint8_t *pack_unchecked_bytes(uint8_t *at, const void *data, size_t size) {
    uint8_t copy[MAX_UNCHECKED_BYTES];
    size_t kept = memory_read(copy, data, smaller(size, sizeof copy));
    return kept ? put_bytes(at, copy, kept, size) : pack_address(at, data);
}

uint8_t *pack_bytes(uint8_t *at, const struct call *call, const void *data, size_t size) {
    if (!data)
        return pack_null(at);
    return call->result ? pack_unchecked_bytes(at, data, size)
                        : put_bytes(at, data, smaller(size, MAX_BYTES), size);
}

uint8_t *pack_answer(uint8_t *at, const struct call *call, const void *data, size_t size) {
    (void)call;
    return put_bytes(at, data, smaller(size, MAX_ANSWER_BYTES), size);
}

uint8_t *pack_kernel_argument(uint8_t *at, const struct call *call, const void *value, size_t size) {
    if (UNLIKELY(!value || call->result))
        return pack_bytes(at, call, value, size);
    if (size == sizeof(cl_int))
        return put_bytes(at, value, sizeof(cl_int), sizeof(cl_int));
    if (size != sizeof(void *))
        return pack_bytes(at, call, value, size);
    void *handle = NULL;
    memcpy(&handle, value, sizeof handle);
    const struct object *object = object_find(handle);
    return object ? pack_object(at, object) : put_bytes(at, value, sizeof handle, sizeof handle);
}

static uint8_t *put_text(uint8_t *at, const char *text, size_t limit, bool is_unchecked) {
    if (!text)
        return pack_null(at);
    if (!is_unchecked) {
        size_t size = strlen(text);
        return put_bytes(at, text, smaller(size, limit), size);
    }
    char copy[MAX_BYTES];
    size_t got = memory_read(copy, text, limit);
    size_t size = strnlen(copy, got);
    /* Without a NUL in the bytes read, the whole length is unknown, and is given as 0. */
    return got ? put_bytes(at, copy, size, size < got ? size : 0) : pack_address(at, text);
}

uint8_t *pack_text(uint8_t *at, const struct call *call, const char *text) {
    return put_text(at, text, MAX_BYTES, call->result != CL_SUCCESS);
}

static size_t element_bytes(enum element type) {
    return type == ELEMENT_UNSIGNED_32 || type == ELEMENT_SIGNED_32 ? 4 : 8;
}

uint8_t *pack_element(uint8_t *at, const void *element, enum element type) {
    union {
        uint32_t halves[2];
        int32_t number;
        uint64_t word;
        const void *pointer;
    } value = {.word = 0};
    if (element_bytes(type) == 4)
        memcpy(&value, element, 4);
    else
        memcpy(&value, element, 8);
    switch (type) {
    case ELEMENT_SIGNED_32:
        return pack_signed(at, value.number);
    case ELEMENT_HANDLE:
        return pack_handle(at, value.pointer);
    case ELEMENT_ADDRESS:
        return pack_address(at, value.pointer);
    case ELEMENT_TEXT:
        return put_text(at, value.pointer, MAX_LISTED_TEXT_BYTES, true);
    case ELEMENT_FORMAT:
        return pack_unsigned(pack_unsigned(put_array_head(at, 2), value.halves[0]), value.halves[1]);
    default:
        return pack_unsigned(at, value.word);
    }
}

static uint8_t *put_array(uint8_t *at, const void *items, size_t kept, size_t whole, enum element type) {
    at = put_array_head(mark_if_cut(at, kept, whole), kept);
    for (size_t index = 0; index < kept; index++)
        at = pack_element(at, (const uint8_t *)items + index * element_bytes(type), type);
    return at;
}

uint8_t *pack_array(uint8_t *at, const struct call *call, const void *items, size_t count,
                    enum element type) {
    if (!items)
        return pack_null(at);
    if (LIKELY(!call->result))
        return put_array(at, items, smaller(count, type == ELEMENT_TEXT ? MAX_TEXTS : MAX_ITEMS), count,
                         type);
    uint64_t copy[MAX_UNCHECKED_ITEMS];
    size_t size = element_bytes(type);
    size_t kept = memory_read(copy, items, smaller(count, COUNT_OF(copy)) * size) / size;
    return kept ? put_array(at, copy, kept, count, type) : pack_address(at, items);
}

uint8_t *pack_properties(uint8_t *at, const struct call *call, const void *list, size_t step,
                         enum element type) {
    uint64_t copy[MAX_PROPERTIES];
    const uint64_t *words = list;
    size_t readable = COUNT_OF(copy);
    if (!list)
        return pack_null(at);
    if (call->result) {
        readable = memory_read(copy, list, sizeof copy) / sizeof *copy / step * step;
        words = copy;
    }
    size_t count = 0;
    while (count < readable && words[count])
        count += step;
    return readable ? put_array(at, words, count, count < readable ? count : 0, type)
                    : pack_address(at, list);
}

static bool read_struct(void *to, const struct call *call, const void *from, size_t size) {
    if (!from || call->result)
        return from && memory_read(to, from, size) == size;
    memcpy(to, from, size);
    return true;
}

uint8_t *pack_image_format(uint8_t *at, const struct call *call, const cl_image_format *format) {
    cl_image_format copy;
    if (!read_struct(&copy, call, format, sizeof copy))
        return pack_address(at, format);
    return pack_element(at, &copy, ELEMENT_FORMAT);
}

uint8_t *pack_image_desc(uint8_t *at, const struct call *call, const cl_image_desc *description) {
    cl_image_desc copy;
    if (!read_struct(&copy, call, description, sizeof copy))
        return pack_address(at, description);
    uint64_t numbers[] = {copy.image_type,        copy.image_width,      copy.image_height,
                          copy.image_depth,       copy.image_array_size, copy.image_row_pitch,
                          copy.image_slice_pitch, copy.num_mip_levels,   copy.num_samples};
    at = put_array_head(at, COUNT_OF(numbers) + 1);
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        at = pack_unsigned(at, numbers[index]);
    return pack_handle(at, copy.mem_object);
}
