/* The files that a source includes. They are part of a kernel's identity, and are kept in the trace because
 * they may be gone by the time of a replay. Every `#include` is followed, whatever conditions surround it. */
#pragma once

#include "log/blobs.h"

/* NULL if memory ran out; the other functions accept that. */
struct includes *includes_new(const char *build_options);
/* Adds the source, whose `name` is NULL, or a header that was passed to clCompileProgram. */
void includes_add(struct includes *includes, const char *name, const struct blob_name *blob);
/* Finds and stores the included files. Returns a hash of their contents; 0 if there are none. */
uint64_t includes_resolve(struct includes *includes);
/* The sum of the hashes of the embedded headers, and of the files that get rows. */
uint64_t includes_content(const struct includes *includes);
/* Writes the rows of `includes` for a build that succeeded, and notes what could not be kept. */
void includes_record(const struct includes *includes, uint32_t build);
void includes_free(struct includes *includes);
