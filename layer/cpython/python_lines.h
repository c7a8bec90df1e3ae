/* The line of an instruction, from the table that CPython keeps with each code object. */
#pragma once

#include "log/row.h"

/* `offset` is in bytes of bytecode, and `minor` is the version: 11 for 3.11. Gives 0 if it has no line. */
int64_t python_line(unsigned minor, struct bytes table, int64_t first_line, int64_t offset);
