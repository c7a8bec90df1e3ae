/* What the layer calls, on the application's thread. No object is NULL. */
#pragma once

#include "track/launch.h"

/* Always, so that a later run can find the source of a binary that this one caches. */

/* A build, compile or link; program->program.build.id is its id. `options` may be NULL. */
void checkpoint_built(const struct route *route, struct object *program, const char *build_options);
/* The application has read CL_PROGRAM_BINARIES into `binaries`, of which some may be NULL. */
void checkpoint_binaries_read(const struct route *route, struct object *program,
                              unsigned char *const *binaries, size_t count);

/* The rest only when options.checkpoint is set. */

/* Once in each process, after its folder exists and before any other hook. */
void checkpoint_start(void);

/* After the driver has accepted the call. */
void checkpoint_set_argument(struct object *kernel, cl_uint index, size_t size, const void *value);
void checkpoint_set_pointer_argument(struct object *kernel, cl_uint index, const void *pointer);
void checkpoint_set_exec_info(struct object *kernel, cl_kernel_exec_info name, size_t size,
                              const void *value);
void checkpoint_clone_kernel(struct object *clone, struct object *original);
/* The record of an object whose `checkpoint` is set is about to be reused. Any thread. */
void checkpoint_forget(struct object *object);

/* Before every logged launch. To take part, it sets launch->checkpoint, and may replace the wait list. */
void checkpoint_before_launch(struct launch *launch);
/* After the enqueue, if launch->checkpoint was set or the driver rejected it. `kernel_event` is borrowed, and
 * NULL unless `result` is CL_SUCCESS. Returns the event to give the application in its place, with one
 * reference, or NULL. */
cl_event checkpoint_after_launch(struct launch *launch, cl_int result, cl_event kernel_event);

/* After a call in which the application has waited anyway. Lets finished checkpoints reach the disk, so that
 * storing them neither piles up nor competes with later launches, and a crash loses none. */
void checkpoint_settle(void);
/* Before the application lets go of memory. The copies of a rejected launch may still have to read it, and
 * the application has no event by which to wait for them. */
void checkpoint_before_freeing(void);
/* From an exit handler, while the driver still works. The application may call OpenCL afterwards. */
void checkpoint_exit(void);
/* In a forked child, which has none of the parent's threads. */
void checkpoint_forked(void);
