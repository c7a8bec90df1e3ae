#include "log/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "log/quota.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    FIRST_ROWS = 16,
    MAX_ROWS = 65536,
    MAX_HEAP_BYTES = 1 << 21,
    GUESSED_ROW_BYTES = 64,
    GUESSED_VALUE_BYTES = 48,
    PREFIX_BYTES = 8,
    ROOT_BYTES = 8,
    ARROW_V5 = 4,
    ARROW_RECORD_BATCH = 3,
};

struct buffer {
    int64_t offset;
    int64_t length;
};

struct buffers {
    uint32_t padding;
    uint32_t count;
    struct buffer items[];
};

struct plan {
    size_t rows;
    size_t buffer_count;
    struct buffer buffers[3 * MAX_COLUMNS];
    size_t copy_bytes;
    size_t metadata_bytes;
    size_t body_bytes;
};

static size_t round_up(size_t size, size_t step) {
    return (size + step - 1) / step * step;
}

static struct buffers *buffers_of(struct metadata *copy) {
    return (struct buffers *)&copy->nodes[copy->node_count];
}

static void plan_buffer(struct plan *plan, size_t bytes) {
    plan->buffers[plan->buffer_count++] = (struct buffer){(int64_t)plan->body_bytes, (int64_t)bytes};
    plan->body_bytes += round_up(bytes, 8);
}

static size_t next_rows(const struct writer *writer) {
    if (!writer->capacity)
        return FIRST_ROWS;
    /* A batch whose heap filled first is followed by a larger heap, not by more rows. */
    size_t rows = writer->rows < writer->capacity ? round_up(writer->rows + 1, FIRST_ROWS) : 2 * writer->rows;
    size_t allowed = round_up(quota_batch_bytes() / GUESSED_ROW_BYTES + 1, FIRST_ROWS);
    /* The last batch is never full, so each is kept small in proportion to the file. */
    size_t proportionate =
        round_up(writer->stream_bytes / GUESSED_ROW_BYTES / 8 + 1, 16 * (size_t)FIRST_ROWS);
    return smaller(smaller(rows, MAX_ROWS), smaller(allowed, proportionate));
}

static size_t next_heap_bytes(const struct writer *writer, size_t index, size_t rows, size_t needed) {
    size_t per_row = writer->rows ? (writer->columns[index].heap_used + needed) / writer->rows : 0;
    /* Only the last heap is cut to size later, so only it can be generous. */
    bool is_last = index + 1 == writer->table->column_count;
    size_t expected = rows * (per_row + per_row / 4 + (is_last ? 4 : 1));
    return needed + smaller(expected, MAX_HEAP_BYTES) + (size_t)FIRST_ROWS * GUESSED_VALUE_BYTES;
}

static void plan_batch(struct plan *plan, const struct writer *writer, const size_t *needed) {
    const struct table *table = writer->table;
    size_t rows = next_rows(writer);
    *plan = (struct plan){.rows = rows};
    for (size_t index = 0; index < table->column_count; index++) {
        struct column_type type = table->columns[index];
        plan_buffer(plan, type.nullable ? rows / 8 : 0);
        plan_buffer(plan, type.bits ? rows * type.bits / 8 : (rows + 1) * sizeof(uint32_t));
        if (!type.bits)
            plan_buffer(plan, next_heap_bytes(writer, index, rows, needed[index]));
    }
    plan->copy_bytes = sizeof(struct metadata) + table->column_count * sizeof(struct field_node) +
                       sizeof(struct buffers) + plan->buffer_count * sizeof(struct buffer);
    plan->metadata_bytes = ROOT_BYTES + 2 * plan->copy_bytes;
}

#define AT(field) offsetof(struct metadata, field)

/* Each `*_fields` is a flatbuffer vtable: its own size, its table's size, then where each field lies. */
static void describe(struct metadata *copy, const struct plan *plan, size_t column_count) {
    size_t buffers_at =
        AT(nodes) + column_count * sizeof(struct field_node) + offsetof(struct buffers, count);
    *copy = (struct metadata){
        .message_fields = {12, AT(batch_fields) - AT(to_message_fields), AT(version) - AT(to_message_fields),
                           AT(header_type) - AT(to_message_fields), AT(to_batch) - AT(to_message_fields),
                           AT(body_bytes) - AT(to_message_fields)},
        .to_message_fields = AT(to_message_fields) - AT(message_fields),
        .to_batch = AT(to_batch_fields) - AT(to_batch),
        .body_bytes = (int64_t)plan->body_bytes,
        .version = ARROW_V5,
        .header_type = ARROW_RECORD_BATCH,
        .batch_fields = {10, AT(batch_padding) - AT(to_batch_fields), AT(length) - AT(to_batch_fields),
                         AT(to_nodes) - AT(to_batch_fields), AT(to_buffers) - AT(to_batch_fields)},
        .to_batch_fields = AT(to_batch_fields) - AT(batch_fields),
        .to_nodes = AT(node_count) - AT(to_nodes),
        .to_buffers = (uint32_t)(buffers_at - AT(to_buffers)),
        .node_count = (uint32_t)column_count,
    };
    buffers_of(copy)->count = (uint32_t)plan->buffer_count;
    memcpy(buffers_of(copy)->items, plan->buffers, plan->buffer_count * sizeof(struct buffer));
}

static void begin_batch(struct writer *writer, const struct plan *plan, uint8_t *start) {
    uint8_t *body = start + PREFIX_BYTES + plan->metadata_bytes;
    const struct buffer *buffer = plan->buffers;
    for (size_t index = 0; index < writer->table->column_count; index++) {
        struct column *column = &writer->columns[index];
        *column = (struct column){.validity = body + buffer[0].offset, .values = body + buffer[1].offset};
        buffer += 2;
        if (!writer->table->columns[index].bits) {
            column->heap = body + buffer->offset;
            column->heap_bytes = (uint32_t)buffer++->length;
        }
    }
    writer->root = (_Atomic uint32_t *)(start + PREFIX_BYTES);
    for (size_t copy = 0; copy < 2; copy++) {
        writer->copies[copy] =
            (struct metadata *)(start + PREFIX_BYTES + ROOT_BYTES + copy * plan->copy_bytes);
        describe(writer->copies[copy], plan, writer->table->column_count);
    }
    writer_publish(writer, writer->copies[0]);
    writer->rows = 0;
    writer->capacity = plan->rows;
    /* Until this store, the stream ends in front of the batch. */
    uint64_t prefix = (uint64_t)plan->metadata_bytes << 32 | UINT32_MAX;
    atomic_store_explicit((_Atomic uint64_t *)start, prefix, memory_order_release);
}

/* Cuts the last column's heap to what it holds, so that the next batch starts there. */
static void cut_heap(struct writer *writer) {
    size_t count = writer->table->column_count;
    struct metadata *live = writer->copies[writer->rows % 2];
    struct metadata *idle = writer->copies[(writer->rows + 1) % 2];
    struct buffer *heap = &buffers_of(idle)->items[buffers_of(idle)->count - 1];
    idle->length = live->length;
    memcpy(idle->nodes, live->nodes, count * sizeof(struct field_node));
    heap->length = writer->columns[count - 1].heap_used;
    idle->body_bytes = heap->offset + (int64_t)round_up((size_t)heap->length, 8);
    writer->stream_bytes -= (size_t)(live->body_bytes - idle->body_bytes);
    writer_publish(writer, idle);
}

static void seal(struct writer *writer) {
    if (!writer->mapping)
        return;
    if (!writer->table->columns[writer->table->column_count - 1].bits)
        cut_heap(writer);
    if (!writer->keeps_mappings)
        munmap(writer->mapping, writer->mapping_bytes);
    writer->mapping = NULL;
    writer->rows = writer->capacity = 0;
}

static bool path_of(const struct writer *writer, char path[PATH_MAX]) {
    if (writer->number)
        return path_format(path, "%s/%s-%u.arrows", process_folder(), writer->table->name, writer->number);
    return path_format(path, "%s/%s.arrows", process_folder(), writer->table->name);
}

static int open_file(struct writer *writer) {
    char path[PATH_MAX];
    if (!path_of(writer, path))
        return -1;
    if (!writer->file_bytes) {
        if (!file_create(path, writer->table->preamble, writer->table->preamble_bytes))
            return -1;
        writer->stream_bytes = writer->file_bytes = writer->table->preamble_bytes;
    }
    return open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
}

/* Space is reserved by writing it: after ftruncate alone, a full disk would kill the program with SIGBUS. */
static uint8_t *map_next(struct writer *writer, int descriptor, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t first = writer->stream_bytes / page * page;
    size_t end = round_up(writer->stream_bytes + bytes, page);
    if (end > writer->file_bytes) {
        if (!file_write_zeros(descriptor, writer->file_bytes, end))
            return NULL;
        writer->file_bytes = end;
    }
    uint8_t *mapping = mmap(NULL, end - first, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)first);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, end - first, MADV_DONTFORK);
    madvise(mapping, end - first, MADV_POPULATE_WRITE);
    writer->mapping = mapping;
    writer->mapping_bytes = end - first;
    writer->stream_bytes += bytes;
    return mapping + (writer->stream_bytes - bytes - first);
}

static bool add_batch(struct writer *writer, const size_t *needed) {
    struct plan plan;
    size_t file_bytes = writer->file_bytes;
    plan_batch(&plan, writer, needed);
    seal(writer);
    int descriptor = open_file(writer);
    if (descriptor < 0)
        return false;
    uint8_t *start = map_next(writer, descriptor, PREFIX_BYTES + plan.metadata_bytes + plan.body_bytes);
    file_close(descriptor);
    if (!start)
        return false;
    begin_batch(writer, &plan, start);
    quota_charge(writer->table, writer->file_bytes - file_bytes);
    return true;
}

bool writer_grow(struct writer *writer, const struct table *table, const size_t *needed) {
    if (writer->abandoned || !process_can_write())
        return false;
    struct errno_guard errno_guard = errno_guard_begin();
    int64_t start_ns = clock_system_ns();
    writer->table = table;
    bool grown = add_batch(writer, needed);
    if (!grown)
        process_fail(errno);
    process_own_ns += clock_system_ns() - start_ns;
    errno_guard_end(errno_guard);
    return grown;
}

void writer_trim(struct writer *writer) {
    char path[PATH_MAX];
    if (!writer->mapping || writer->keeps_mappings || writer->is_claimed)
        return;
    seal(writer);
    if (path_of(writer, path) && truncate(path, (off_t)writer->stream_bytes) == 0)
        writer->file_bytes = writer->stream_bytes;
}

void writer_abandon(struct writer *writer) {
    *writer = (struct writer){.abandoned = true};
}

/* The length of the UTF-8 sequence at `text`; 0 if it is malformed, overlong, a surrogate or out of range. */
static size_t sequence_bytes(const unsigned char *text) {
    unsigned lead = text[0];
    if (lead < 0x80)
        return 1;
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (text[1] < lowest || text[1] > highest)
        return 0;
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    for (size_t index = 2; index < length; index++)
        if ((text[index] & 0xC0) != 0x80)
            return 0;
    return length;
}

/* Returns the size; copies only if `to` is given. */
static size_t copy_text(uint8_t *to, const char *text) {
    static const char replacement[] = "\xEF\xBF\xBD";
    size_t size = 0;
    while (text && *text) {
        size_t length = sequence_bytes((const unsigned char *)text);
        size_t written = length ? length : sizeof replacement - 1;
        if (to)
            memcpy(to + size, length ? text : replacement, written);
        size += written;
        text += length ? length : 1;
    }
    return size;
}

size_t text_bytes(const char *text) {
    return copy_text(NULL, text);
}

void writer_put_text(struct writer *writer, size_t index, size_t row, const char *text) {
    struct column *column = &writer->columns[index];
    size_t size = copy_text(column->heap + column->heap_used, text);
    writer_put_bytes(writer, index, row, (struct bytes){NULL, size});
}
