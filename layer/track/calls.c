#include "track/calls.h"

void call_log(const struct call *call, const uint8_t *packed, const uint8_t *end) {
    struct thread *thread = call->thread;
    calls_append(&thread->logs[LOG_CALLS], &(struct calls_row){
                                               .function = (int16_t)call->function,
                                               .thread = thread->id,
                                               .start_ns = call->start_ns,
                                               .duration_ns = call->end_ns - call->start_ns,
                                               .result = call->result,
                                               .arguments = {packed, (size_t)(end - packed)},
                                           });
}

enum way own_calls_begin(const struct route *route) {
    enum way previous = here.inside;
    here.inside = route->way;
    return previous;
}

void own_calls_end(enum way previous) {
    here.inside = previous;
}
