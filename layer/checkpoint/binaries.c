/* Which build each fetched binary came from, so that a run which loads it from a cache still has its source.
 */
#include <stdlib.h>

#include "checkpoint/checkpoint.h"

void checkpoint_binaries_read(const struct route *route, struct object *program,
                              unsigned char *const *binaries, size_t count) {
    size_t *sizes = program->program.build.id && count ? calloc(count, sizeof *sizes) : NULL;
    if (sizes && !route->cl.clGetProgramInfo(program->handle, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes,
                                             sizes, NULL)) {
        for (size_t index = 0; index < count; index++) {
            if (binaries[index] && sizes[index]) {
                struct blob_name name = blob_name_of(hash_of(binaries[index], sizes[index]), sizes[index]);
                binaries_write(&(struct binaries_row){.build = program->program.build.id, .code = name.text});
            }
        }
    }
    free(sizes);
}
