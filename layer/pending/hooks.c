#include "checkpoint/checkpoint.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
__attribute__((weak)) void checkpoint_built(const struct route *route, struct object *program, const char *build_options) {}
__attribute__((weak)) void checkpoint_binaries_read(const struct route *route, struct object *program,
                              unsigned char *const *binaries, size_t count) {}
__attribute__((weak)) void checkpoint_start(void) {}
__attribute__((weak)) void checkpoint_set_argument(struct object *kernel, cl_uint index, size_t size, const void *value) {}
__attribute__((weak)) void checkpoint_set_pointer_argument(struct object *kernel, cl_uint index, const void *pointer) {}
__attribute__((weak)) void checkpoint_set_exec_info(struct object *kernel, cl_kernel_exec_info name, size_t size,
                              const void *value) {}
__attribute__((weak)) void checkpoint_clone_kernel(struct object *clone, struct object *original) {}
__attribute__((weak)) void checkpoint_forget(struct object *object) {}
__attribute__((weak)) void checkpoint_before_launch(struct launch *launch) {}
__attribute__((weak)) cl_event checkpoint_after_launch(struct launch *launch, cl_int result, cl_event kernel_event) {return NULL;}
__attribute__((weak)) void checkpoint_settle(void) {}
__attribute__((weak)) void checkpoint_exit(void) {}
__attribute__((weak)) void checkpoint_forked(void) {}
