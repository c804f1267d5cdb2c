#include "check/memory/pool_blocks.h"

#include "check/memory/in_turn.h"
#include "check/memory/protection.h"
#include "check/memory/regions.h"
#include "check/order/order.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

/* Blocks that overlap are equal. */
static int compare(const void *left, const void *right) {
    const Block *a = left, *b = right;
    return a->high <= b->low ? -1 : b->high <= a->low;
}

static Block *find(const Region *region, uintptr_t low, uintptr_t high) {
    Block key;
    key.low = low;
    key.high = high;
    Block **found = tfind(&key, &region->pool_blocks, compare);
    return found != NULL ? *found : NULL;
}

/* The last answers, by address. A block is in one of these places at most. */
static struct Recent {
    const Region *region;
    Block *block;
} recents[4093];

static struct Recent *recent_for(uintptr_t address) {
    enum { USUAL_ALIGNMENT = 512 };
    return &recents[address / USUAL_ALIGNMENT % COUNT_OF(recents)];
}

static void forget_recent(const Block *block) {
    if (recent_for(block->sought_at)->block == block) {
        *recent_for(block->sought_at) = (struct Recent){0};
    }
}

static void discard(void *block) {
    forget_recent(block);
    free(block);
}

Block *pool_block_at(const Region *region, uintptr_t address) {
    if (region == NULL || region->pool_blocks == NULL) {
        return NULL;
    }
    struct Recent *recent = recent_for(address);
    if (recent->region == region && recent->block->low <= address &&
        address < recent->block->high) {
        return recent->block;
    }
    Block *block = find(region, address, address + 1);
    if (block != NULL) {
        forget_recent(block);
        block->sought_at = address;
        *recent = (struct Recent){region, block};
    }
    return block;
}

const Subject *pool_blocks_subject(const Region *region, uintptr_t address) {
    const Block *block = pool_block_at(region, address);
    return block != NULL ? &block->subject : region != NULL ? &region->subject : NULL;
}

/* Changes */

static void insert(Region *region, const Block *value) {
    Block *block = check_alloc(sizeof *block);
    if (block != NULL) {
        *block = *value;
        totals->is_incomplete |= tsearch(block, &region->pool_blocks, compare) == NULL;
    }
}

static void shrink(Block *block, uintptr_t low, uintptr_t high) {
    block->low = low;
    block->high = high;
    if (block->subject.ended.call == NULL) {
        block->subject.address = low;
        block->subject.size = high - low;
    }
}

static uint64_t record_count;
static _Atomic uint64_t next_number = 1;

uint64_t check_next_block(void) {
    return next_number;
}

void check_event_recorded(void) {
    LOCK_CHECKER();
    record_count++;
}

/* PyTorch's pool of device memory records a block's events just before it tells of the return, or
 * for a capture after its end. Without this, what it waited for would excuse its other blocks. */
static bool may_be_held_back(const PoolChange *change, const Region *region) {
    static _Thread_local uint64_t records_seen;
    if (!change->tells_all || region->kind == REGION_PINNED) {
        return true;
    }
    bool follows_record = records_seen != record_count;
    records_seen = record_count;
    return follows_record || change->capture != 0 || change->is_early;
}

static void forget_what_its_pool_awaited(const Block *old) {
    unsigned waiters = 1U << WAITER_WATCHDOG | (old->is_held_back ? 1U << WAITER_POOL : 0);
    protection_end(order_forget_known(waiters, old->low, old->high, old->given_at));
}

/* Pools split and merge their blocks, so a new one cuts into any earlier ones. */
static void place(Region *region, Block block) {
    Block *old = pool_block_at(region, block.low);
    if (old == NULL || old->high < block.high || block.low == block.high) {
        old = find(region, block.low, block.high);
    }
    for (; old != NULL; old = find(region, block.low, block.high)) {
        old->is_unsure |= block.is_unsure;
        block.follows_capture |= block.capture != 0 && old->touched_by == block.capture;
        if (old->subject.ended.call != NULL && block.subject.ended.call == NULL) {
            forget_what_its_pool_awaited(old);
        }
        if (old->low <= block.low) {
            block.previous = old->subject;
            block.previous_number = old->number;
        }
        Block rest = *old;
        if (old->low == block.low && old->high == block.high) {
            block.sought_at = old->sought_at;
            *old = block;
            return;
        }
        if (old->low < block.low) {
            shrink(old, old->low, block.low);
            if (rest.high > block.high) {
                shrink(&rest, block.high, rest.high);
                insert(region, &rest);
            }
        } else if (old->high > block.high) {
            shrink(old, block.high, old->high);
        } else {
            tdelete(old, &region->pool_blocks, compare);
            discard(old);
        }
    }
    insert(region, &block);
}

static void name_occupant(const Pending *pending, void *subject) {
    ((Pending *)pending)->former = *(const Subject *)subject;
}

void pool_blocks_change(const PoolChange *change, Caller caller) {
    uintptr_t address = change->address;
    Region *region = region_around(address);
    if (region == NULL || region_is_freed(region)) {
        return;
    }
    region->is_excused = true;
    region->is_pool |= change->tells_all;
    region->is_for_graphs |= change->is_for_graphs;
    const char *what = change->capture != 0 ? "a graph's block" : "a pool's block";
    Block block = {{what, address, change->size, .made = caller},
                   address,
                   address + change->size + change->padding,
                   .given_at = order_now(),
                   .is_held_back = may_be_held_back(change, region),
                   .capture = change->capture,
                   .is_unsure = change->is_early};
    if (change->kind != POOL_TAKES_BACK) {
        block.number = next_number++;
        /* A capture changes no bytes, and its replays may read the last owner's first. */
        if (change->kind != POOL_GIVES_AS_IS && change->capture == 0 &&
            region_is_device_memory(region)) {
            Footprint bytes = footprint_of_bytes(address, block.high - address);
            in_turn_hand_over(region, &bytes,
                              change->kind == POOL_GIVES_WRITTEN || change->is_early);
        }
        place(region, block);
        return;
    }
    Block *old = pool_block_at(region, address);
    if (change->size > 0) {
        block.subject.made = old != NULL ? old->subject.made : (Caller){0};
        block.subject.ended = caller;
        block.given_at = old != NULL ? old->given_at : 0;
        order_visit_since(block.low, block.high, block.given_at, name_occupant, &block.subject);
        place(region, block);
    } else if (old != NULL) {
        old->subject.ended = caller;
        old->is_held_back = block.is_held_back;
        old->is_unsure |= change->is_early;
        order_visit_since(old->low, old->high, old->given_at, name_occupant, &old->subject);
    }
}

void pool_blocks_forget(Region *region) {
    tdestroy(region->pool_blocks, discard);
    region->pool_blocks = NULL;
}

/* Accesses */

static bool report_overrun(Touch touch, const Footprint *bytes, const Subject *block) {
    finding_report(&(Finding){OUT_OF_BOUNDS, touch, .subject = block,
                              "take a larger block, or correct the shape, strides or offset"},
                   "%s reaches bytes %" PRId64 " to %" PRId64 " of a pool's block of %zu bytes",
                   touch.caller.call, (int64_t)(bytes->low - block->address),
                   (int64_t)(bytes->high - block->address), block->size);
    return true;
}

/* The address was taken when another block had it. Only the last such block is remembered. */
static bool report_new_owner(Touch touch, const Block *block, uint64_t next_block) {
    const Subject *meant = &block->previous;
    Finding finding = {USE_AFTER_FREE, touch, .fix = "keep the block until its last use is queued"};
    if (block->previous_number < next_block && meant->ended.call != NULL) {
        finding.earlier = (Touch){"free", meant->ended, NULL, ON_HOST};
        finding.subject = meant;
    }
    finding_report(&finding,
                   "%s uses a block that went back to its pool since the call was planned",
                   touch.caller.call);
    return true;
}

bool pool_blocks_judge(const Region *region, Touch touch, const Footprint *bytes,
                       const Access *access) {
    /* What graphs have given back there stays theirs, and programs keep views of it. */
    if (region->pool_blocks == NULL || region->is_for_graphs || bytes->low == bytes->high) {
        return false;
    }
    const Block *found = pool_block_at(region, bytes->address);
    if (found == NULL) {
        if (region->is_pool) {
            finding_report(&(Finding){OUT_OF_BOUNDS, touch, .subject = &region->subject,
                                      "correct the address or the offset"},
                           "%s reaches bytes of a pool that are in none of its blocks",
                           touch.caller.call);
        }
        return region->is_pool;
    }
    if (found->is_unsure) {
        return false;
    }
    if (region->is_pool && access->next_block != 0 && found->number >= access->next_block) {
        return report_new_owner(touch, found, access->next_block);
    }
    const Subject *block = &found->subject;
    /* Extensions drop a workspace just before its launch, which the stream's order makes safe. */
    if (block->ended.call != NULL && !(access->uses & USE_SCRATCH && region->is_pool)) {
        finding_report(&(Finding){USE_AFTER_FREE,
                                  touch,
                                  {"free", block->ended, NULL, ON_HOST},
                                  block,
                                  .fix = "keep the block until its last use is queued"},
                       "%s uses a block that went back to its pool", touch.caller.call);
        return true;
    }
    return (bytes->low < block->address || bytes->high > block->address + block->size) &&
           report_overrun(touch, bytes, block);
}
