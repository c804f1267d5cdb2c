/* A pool's blocks of pinned memory, which host code reads and writes without a call.
 *
 * An allocation that is a single block stays closed until something first writes it, and is closed
 * again when it goes back. Later stores are not seen, so a new block is also filled with a pattern,
 * and an upload passes on as unwritten whatever still holds that. */
#pragma once

#include "check/memory/regions.h"
#include "check/order/pending.h"

/* Follows pool_blocks_change, for any memory. */
void pinned_blocks_change(const PoolChange *change);

/* Host code touches pinned memory that is not PINNED_OPEN. It is open afterwards. */
void pinned_block_judge_host(Region *region, uintptr_t address, bool writes);

/* Follows the judgement of work, which takes all that it writes as written. */
void pinned_blocks_note_work(const Accesses *accesses, bool is_late);
