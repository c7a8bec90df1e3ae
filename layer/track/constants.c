#include "track/constants.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

struct constant {
    struct constant *next;
    cl_uint id;
    size_t size;
    /* SPIR-V specialises only scalars. */
    uint64_t value;
};

void constants_set(struct object *program, cl_uint id, const void *value, size_t size) {
    if (!program || !value || size > sizeof(uint64_t))
        return;
    struct constant **place = &program->program.constants;
    while (*place && (*place)->id != id)
        place = &(*place)->next;
    if (!*place && !(*place = calloc(1, sizeof **place)))
        return;
    **place = (struct constant){.next = (*place)->next, .id = id, .size = size};
    memcpy(&(*place)->value, value, size);
}

uint64_t constants_hash(const struct program *program) {
    uint64_t sum = 0;
    for (const struct constant *constant = program->constants; constant; constant = constant->next)
        sum += hash_of((uint64_t[]){constant->id, constant->value}, 2 * sizeof(uint64_t));
    return sum;
}

void constants_record(const struct program *program) {
    for (const struct constant *constant = program->constants; constant; constant = constant->next)
        build_constants_write(&(struct build_constants_row){
            .build = program->build.id, .id = constant->id, .value = {&constant->value, constant->size}});
}

void constants_free(struct program *program) {
    while (program->constants) {
        struct constant *next = program->constants->next;
        free(program->constants);
        program->constants = next;
    }
}
