#include "chosen_calls.h"

#include "call_row.h"

static int64_t value_at(struct packed packed, int place) {
    const uint64_t odd = 0x9E3779B97F4A7C15;
    if (place < 0)
        return 0;
    for (uint64_t skipped = (uint64_t)place; skipped && packed.at < packed.end; skipped--)
        take_head(&packed, &skipped);
    uint64_t value = 0;
    for (uint64_t left = 1; left && packed.at < packed.end; left--)
        value = value * odd + take_head(&packed, &left).number;
    return (int64_t)value;
}

int64_t clprof_choose_calls(const void *batch, const struct choice *by_code, struct chosen_call *found) {
    const struct calls calls = *(const struct calls *)batch;
    int64_t count = 0;
    for (int64_t row = 0; row < calls.rows; row++) {
        const struct choice *choice = &by_code[description_of(&calls, row)->code];
        if (__builtin_expect(!choice->purpose, 1) || calls.result[row] || !has_possible_times(&calls, row))
            continue;
        struct chosen_call *call = &found[count++];
        call->purpose = (uint8_t)choice->purpose;
        call->blocked = depth_of(&calls, row) == DEPTH_BLOCKED;
        call->thread = calls.thread[row];
        call->start_ns = calls.start_ns[row];
        call->duration_ns = calls.duration_ns[row] > 0 ? calls.duration_ns[row] : 0;
        for (int index = 0; index < CHOSEN_VALUES; index++)
            call->values[index] = value_at(arguments_of(&calls, row), choice->places[index]);
    }
    return count;
}
