/* Appends rows to an Arrow IPC stream in a mapped file, which is valid at every instant.
 *
 * A batch is laid out at its full capacity, with two copies of its metadata. A row is written, then counted
 * in the idle copy, and one store makes that copy the live one. Space beyond the last batch is zero, which
 * readers take for the end of the stream. A writer holds no descriptor, and belongs to one thread at a time.
 */
#pragma once

#include <stdatomic.h>

#include "log/process.h"
#include "log/row.h"

enum { MAX_COLUMNS = 32 };

struct column_type {
    /* 0 for text and bytes. */
    uint8_t bits;
    bool nullable;
};

struct table {
    const char *name;
    const uint8_t *preamble;
    size_t preamble_bytes;
    const struct column_type *columns;
    size_t column_count;
};

struct field_node {
    int64_t length;
    int64_t null_count;
};

/* The flatbuffer of a Message with a RecordBatch in it. The vector of buffers follows the nodes. */
struct metadata {
    uint16_t message_fields[8];
    int32_t to_message_fields;
    uint32_t to_batch;
    int64_t body_bytes;
    int16_t version;
    uint8_t header_type;
    uint8_t message_padding[5];
    uint16_t batch_fields[8];
    int32_t to_batch_fields;
    uint32_t to_nodes;
    int64_t length;
    uint32_t to_buffers;
    uint32_t batch_padding[2];
    uint32_t node_count;
    struct field_node nodes[];
};

struct column {
    /* For text and bytes, the offsets. */
    uint8_t *values;
    uint8_t *validity;
    uint8_t *heap;
    uint32_t heap_used;
    uint32_t heap_bytes;
    int64_t null_count;
};

/* A writer starts as zeros, except for `number`. */
struct writer {
    size_t rows;
    size_t capacity;
    /* The file is NAME.arrows for 0, else NAME-number.arrows. */
    unsigned number;
    /* Set for tables whose rows are rewritten in place. */
    bool keeps_mappings;
    bool abandoned;
    bool is_claimed;
    _Atomic uint32_t *root;
    struct metadata *copies[2];
    struct column columns[MAX_COLUMNS];
    const struct table *table;
    size_t stream_bytes;
    size_t file_bytes;
    void *mapping;
    size_t mapping_bytes;
};

/* Begins a batch with room for a row whose text and bytes have these sizes. A failure stops the recording. */
bool writer_grow(struct writer *writer, const struct table *table, const size_t *needed);
/* Gives back the space that was reserved. Rows may still be appended. */
void writer_trim(struct writer *writer);
/* Drops the state in a forked child, where the file is the parent's and the mapping is gone. */
void writer_abandon(struct writer *writer);

/* The size of `text` once it is valid UTF-8. */
size_t text_bytes(const char *text);
void writer_put_text(struct writer *writer, size_t index, size_t row, const char *text);

/* Fails in a signal handler that has interrupted a row of the same writer. */
ALWAYS_INLINE bool writer_claim(struct writer *writer) {
    if (UNLIKELY(writer->is_claimed)) {
        process_interrupted_rows++;
        return false;
    }
    writer->is_claimed = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

/* Returns `result`. */
ALWAYS_INLINE bool writer_release(struct writer *writer, bool result) {
    atomic_signal_fence(memory_order_seq_cst);
    writer->is_claimed = false;
    return result;
}

ALWAYS_INLINE bool writer_has_room(const struct writer *writer, size_t index, size_t size) {
    return size <= writer->columns[index].heap_bytes - writer->columns[index].heap_used;
}

ALWAYS_INLINE void writer_put_bit(struct writer *writer, size_t index, size_t row, bool value) {
    writer->columns[index].values[row / 8] |= (uint8_t)(value << row % 8);
}

ALWAYS_INLINE void writer_put_validity(struct writer *writer, size_t index, size_t row, bool known) {
    writer->columns[index].validity[row / 8] |= (uint8_t)(known << row % 8);
    writer->columns[index].null_count += !known;
}

ALWAYS_INLINE void writer_put_bytes(struct writer *writer, size_t index, size_t row, struct bytes bytes) {
    struct column *column = &writer->columns[index];
    /* A caller may have put them in place already. */
    if (bytes.data && bytes.data != column->heap + column->heap_used)
        memcpy(column->heap + column->heap_used, bytes.data, bytes.size);
    column->heap_used += (uint32_t)bytes.size;
    ((uint32_t *)column->values)[row + 1] = column->heap_used;
}

ALWAYS_INLINE void writer_publish(struct writer *writer, const struct metadata *copy) {
    /* Readers follow this offset, so a kill on either side of the store leaves a valid batch. */
    uint32_t offset = (uint32_t)((const uint8_t *)&copy->to_message_fields - (const uint8_t *)writer->root);
    atomic_store_explicit(writer->root, offset, memory_order_release);
}

ALWAYS_INLINE void writer_commit(struct writer *writer, size_t column_count, uint64_t nullable) {
    size_t rows = ++writer->rows;
    struct metadata *idle = writer->copies[rows % 2];
    idle->length = (int64_t)rows;
#pragma GCC unroll 16
    for (size_t index = 0; index < column_count; index++) {
        idle->nodes[index].length = (int64_t)rows;
        if (nullable >> index & 1)
            idle->nodes[index].null_count = writer->columns[index].null_count;
    }
    writer_publish(writer, idle);
}
