#include "track/dropped.h"

#include <stdlib.h>

#include "log/shared.h"

struct totals {
    uint64_t key;
    _Atomic int64_t *count;
    _Atomic int64_t *bytes;
    _Atomic int64_t *timed;
    _Atomic int64_t *device_ns;
    struct totals *next;
};

static _Atomic(struct totals *) buckets[256];

static void *last_cell(const struct writer *writer, size_t column) {
    return (int64_t *)writer->columns[column].values + writer->rows - 1;
}

void dropped_call(const struct call *call, bool is_blocking) {
    struct writer *writer = &call->thread->logs[TABLE_dropped_calls];
    struct call_totals *totals = &call->thread->call_totals[call->function];
    if (UNLIKELY(!totals->count || writer->abandoned)) {
        writer->keeps_mappings = true;
        struct dropped_calls_row row = {.function = (int16_t)call->function, .blocking_ns = SOME_IF(true, 0)};
        if (!dropped_calls_append(writer, &row))
            return;
        *totals = (struct call_totals){last_cell(writer, DROPPED_CALLS_COLUMN_COUNT),
                                       last_cell(writer, DROPPED_CALLS_COLUMN_ERRORS),
                                       last_cell(writer, DROPPED_CALLS_COLUMN_TOTAL_NS),
                                       last_cell(writer, DROPPED_CALLS_COLUMN_BLOCKING_NS)};
    }
    *totals->count += 1;
    *totals->errors += call->result != CL_SUCCESS;
    *totals->total_ns += call->end_ns - call->start_ns;
    if (is_blocking && call->result == CL_SUCCESS)
        *totals->blocking_ns += call->end_ns - call->start_ns;
}

static struct totals *find(uint64_t key) {
    struct totals *totals = buckets[key % COUNT_OF(buckets)];
    while (totals && totals->key != key)
        totals = totals->next;
    return totals;
}

static struct totals *add(struct writer *writer, uint64_t key, const struct dropped_commands_row *row) {
    struct totals *totals = malloc(sizeof *totals);
    writer->keeps_mappings = true;
    if (!totals || !dropped_commands_append(writer, row)) {
        free(totals);
        return NULL;
    }
    *totals = (struct totals){
        .key = key,
        .count = last_cell(writer, DROPPED_COMMANDS_COLUMN_COUNT),
        .bytes = last_cell(writer, DROPPED_COMMANDS_COLUMN_BYTES),
        .timed = last_cell(writer, DROPPED_COMMANDS_COLUMN_TIMED),
        .device_ns = last_cell(writer, DROPPED_COMMANDS_COLUMN_DEVICE_NS),
        .next = buckets[key % COUNT_OF(buckets)],
    };
    buckets[key % COUNT_OF(buckets)] = totals;
    return totals;
}

struct totals *dropped_totals(int8_t kind, const struct object *queue, struct object *kernel) {
    uint64_t device = queue && queue->queue.device ? queue->queue.device->id : 0;
    uint64_t parts[] = {(uint64_t)kind, device, kernel ? kernel->kernel.identity : 0};
    uint64_t key = hash_of(parts, sizeof parts);
    struct totals *totals = find(key);
    if (totals)
        return totals;
    struct writer *writer = shared_writer_lock(TABLE_dropped_commands);
    totals = find(key);
    if (!totals) {
        object_list(kernel);
        totals = add(writer, key,
                     &(struct dropped_commands_row){.kind = kind,
                                                    .device = (uint32_t)device,
                                                    .kernel = SOME_IF(kernel != NULL, (uint32_t)kernel->id)});
    }
    shared_writer_unlock();
    return totals;
}

void dropped_command(struct totals *totals, size_t bytes) {
    *totals->count += 1;
    *totals->bytes += bytes <= INT64_MAX ? (int64_t)bytes : 0;
}

/* No real command runs in a device clock's first microsecond; some drivers give fake times of 0 to 3. */
void dropped_completion(struct totals *totals, const struct completions_row *row) {
    if (row->start_ns.value > 1000 && row->end_ns.value >= row->start_ns.value) {
        *totals->device_ns += row->end_ns.value - row->start_ns.value;
        *totals->timed += 1;
    }
}

void dropped_forked(void) {
    for (size_t index = 0; index < COUNT_OF(buckets); index++)
        buckets[index] = NULL;
}
