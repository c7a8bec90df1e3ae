/* The writers of tables that get a row only now and then. All threads share them, under one lock. */
#pragma once

#include "log/writer.h"

struct writer *shared_writer_lock(int table);
void shared_writer_unlock(void);

void shared_writers_trim(void);
void shared_writers_forked(void);
