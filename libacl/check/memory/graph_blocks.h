/* The blocks that graphs use, of a pool that tells of all its blocks.
 *
 * A block that is given out during a capture that uses it is the graphs' own, with the rest of its
 * allocation: the pool keeps that memory for them. So is one that the pool says is. Any other block
 * must outlast the replays. */
#pragma once

#include "check/memory/pool_blocks.h"

/* Before pool_blocks_change. */
void graph_blocks_change(const PoolChange *change, Caller caller);

/* Whether a captured access is to a block that has gone back to a pool that is not the graphs'. */
bool graph_block_is_lost(const Access *access);
