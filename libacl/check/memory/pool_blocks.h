/* The blocks that a pool has marked inside an allocation. */
#pragma once

#include "check/findings.h"
#include "check/order/pending.h"

typedef struct Block {
    Subject subject;     /* as it was asked for; `ended` is set once it is back in its pool */
    uintptr_t low, high; /* with its padding, less what later blocks have taken */
    Time given_at;
    uint64_t number, previous_number;
    Subject previous;     /* the block that had its first byte before */
    bool is_held_back;    /* its pool may keep it until an event is complete */
    uint64_t capture;     /* the one that was open when it was given out, or 0 */
    uint64_t touched_by;  /* the latest capture that uses it */
    bool follows_capture; /* its own capture used these bytes for another block before */
    bool is_unsure;       /* see PoolChange.is_early */
    uint32_t kept;        /* see graph_blocks.c */
    uintptr_t sought_at;  /* the address by which it was last found */
} Block;

void pool_blocks_change(const PoolChange *change, Caller caller);

/* The one that has this address, or had it last; or null. The region may be null. */
Block *pool_block_at(const Region *region, uintptr_t address);

/* Reports an access that starts in a block and leaves it, or that touches one not in use. True if
 * it did. */
bool pool_blocks_judge(const Region *region, Touch touch, const Footprint *bytes,
                       const Access *access);

/* What a finding at this address is about: its block, or else the region, which may be null. */
const Subject *pool_blocks_subject(const Region *region, uintptr_t address);

void pool_blocks_forget(Region *region);
