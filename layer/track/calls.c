#include "track/calls.h"

enum { MEASURE_EVERY = 251, MAX_PLAIN_NS = 1000 };

/* Samples the cost of plain logging. Slower steps are rare, and are measured where they happen. */
static void measure_logging(const struct call *call) {
    struct thread *thread = call->thread;
    int64_t logging_ns = clock_now_ns(&thread->clock) - call->end_ns;
    process_own_ns += thread->own_ns + (logging_ns < MAX_PLAIN_NS ? logging_ns * MEASURE_EVERY : 0);
    thread->own_ns = 0;
    thread->unmeasured_calls = 0;
}

void call_log(const struct call *call, const uint8_t *packed, const uint8_t *end) {
    struct thread *thread = call->thread;
    calls_append(&thread->logs[TABLE_calls], &(struct calls_row){
                                                 .function = (int16_t)call->function,
                                                 .thread = thread->id,
                                                 .start_ns = call->start_ns,
                                                 .duration_ns = call->end_ns - call->start_ns,
                                                 .result = call->result,
                                                 .arguments = {packed, (size_t)(end - packed)},
                                             });
    atomic_signal_fence(memory_order_seq_cst);
    thread->is_logging = false;
    if (UNLIKELY(++thread->unmeasured_calls == MEASURE_EVERY))
        measure_logging(call);
}
