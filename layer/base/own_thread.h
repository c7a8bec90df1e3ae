/* Starts a thread of the layer's, which none of the application's signals can reach. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* With 0 for `stack_bytes`, it gets the default. */
bool own_thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *argument);
