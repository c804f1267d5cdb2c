#include "check/memory/pool_blocks.h"

#include "check/memory/regions.h"
#include "check/memory/written.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

/* A block is a Subject. Those that overlap are equal. */
static int compare(const void *left, const void *right) {
    const Subject *a = left, *b = right;
    return a->address + a->size <= b->address ? -1 : b->address + b->size <= a->address;
}

static Subject *find(const Region *region, uintptr_t address, size_t size) {
    Subject **found =
        tfind(&(Subject){.address = address, .size = size}, &region->pool_blocks, compare);
    return found != NULL ? *found : NULL;
}

static void insert(Region *region, Subject subject) {
    Subject *block = subject.size > 0 ? check_alloc(sizeof *block) : NULL;
    if (block != NULL) {
        *block = subject;
        totals->is_incomplete |= tsearch(block, &region->pool_blocks, compare) == NULL;
    }
}

/* Pools split and merge their blocks, so a new mark cuts into any earlier ones. */
static void clear(Region *region, uintptr_t address, size_t size) {
    for (Subject *old; (old = find(region, address, size)) != NULL; free(old)) {
        tdelete(old, &region->pool_blocks, compare);
        Subject before = *old, after = *old;
        before.size = (size_t)max_i64((int64_t)(address - old->address), 0);
        after.address = address + size;
        after.size = (size_t)max_i64((int64_t)(old->address + old->size - after.address), 0);
        insert(region, before);
        insert(region, after);
    }
}

void check_pool_block(uintptr_t address, size_t size, bool is_in_use) {
    Caller caller = caller_now();
    LOCK_CHECKER();
    Region *region = region_around(address);
    if (region == NULL || region_is_freed(region)) {
        return;
    }
    const Subject *old = find(region, address, 1);
    Subject block = {"a pool's block", address, size, .made = caller};
    if (!is_in_use) {
        block.made = old != NULL ? old->made : (Caller){0};
        block.ended = caller;
    } else if (region_is_device_memory(region)) {
        Footprint bytes = footprint_of_bytes(address, size);
        written_set(region, &bytes, false);
    }
    clear(region, address, size);
    insert(region, block);
    region->is_excused = true;
}

void pool_blocks_judge(const Region *region, Touch touch, const Footprint *bytes) {
    const Subject *block = region->pool_blocks != NULL ? find(region, bytes->address, 1) : NULL;
    if (block != NULL && block->ended.call != NULL) {
        finding_report(&(Finding){USE_AFTER_FREE,
                                  touch,
                                  {"free", block->ended, NULL, ON_HOST},
                                  block,
                                  .fix = "keep the block until its last use is queued"},
                       "%s uses a block that went back to its pool", touch.caller.call);
    } else if (block != NULL &&
               (bytes->low < block->address || bytes->high > block->address + block->size)) {
        finding_report(&(Finding){OUT_OF_BOUNDS, touch, .subject = block,
                                  "take a larger block, or correct the shape, strides or offset"},
                       "%s reaches bytes %" PRId64 " to %" PRId64 " of a pool's block of %zu bytes",
                       touch.caller.call, (int64_t)(bytes->low - block->address),
                       (int64_t)(bytes->high - block->address), block->size);
    }
}

void pool_blocks_forget(Region *region) {
    tdestroy(region->pool_blocks, free);
    region->pool_blocks = NULL;
}
