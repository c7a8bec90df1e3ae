#pragma once

#include "track/objects.h"

void includes_keep(struct object *program, const char *build_options);
