/* Which checkpoints hold which blobs, so that a cold kernel's can make room for a hot one's. It is for the
 * storing thread alone. */
#pragma once

#include "checkpoint/capture.h"
#include "log/blobs.h"

/* One checkpoint's blobs. Every function takes NULL for a checkpoint that is outside the ledger. */
struct holding;

/* NULL for a launch that the user chose: it neither gives way nor takes another's room. */
struct holding *ledger_open(const struct capture *capture);

/* `written_bytes` is 0 for a blob that was there before. */
void ledger_hold(struct holding *holding, const struct blob_name *name, uint64_t written_bytes);

/* Gives up checkpoints that stand for far less time until the budget has room for `bytes` more. It gives up
 * none if that cannot be reached. */
bool ledger_make_room(const struct holding *holding, uint64_t bytes);

/* One that was not stored leaves no blobs of its own behind. Returns the bytes that this frees. */
uint64_t ledger_close(struct holding *holding, bool is_stored);

void ledger_forked(void);
