#include "check/memory/graph_blocks.h"

#include "check/memory/in_turn.h"
#include "check/memory/regions.h"

/* A block that a graph uses. Its bytes may have had many owners by the time of a replay. */
typedef struct Kept {
    Subject subject;
    uint64_t lost_before; /* blocks, when this one ended */
    bool is_graphs_own;
    bool starts_blank; /* at each replay, since nothing outside the graph can give it values */
} Kept;

static Kept *kept; /* from 1 */
static size_t kept_count = 1, kept_capacity;
static uint64_t lost_count;

static void keep(Access *access, uint64_t capture) {
    Region *region = region_around(access->address);
    Block *block = pool_block_at(region, access->address);
    if (block == NULL || !region->is_pool) {
        return;
    }
    region->is_for_graphs |= block->capture != 0;
    block->touched_by = capture;
    if (block->subject.ended.call != NULL) {
        return;
    }
    if (block->kept == 0 && check_grow(&kept, &kept_capacity, kept_count + 1, sizeof *kept)) {
        block->kept = (uint32_t)kept_count++;
        kept[block->kept] = (Kept){block->subject, .is_graphs_own = region->is_for_graphs,
                                   .starts_blank = block->follows_capture};
        access->opens_block = capture != 0 && block->capture == capture;
    }
    access->block = block->kept;
}

void check_captured_blocks(Accesses *accesses, uint64_t capture) {
    LOCK_CHECKER();
    for (int64_t i = 0; i < accesses->count; i++) {
        keep((Access *)&accesses->items[i], capture);
    }
}

uint64_t check_lost_blocks(void) {
    LOCK_CHECKER();
    return lost_count;
}

void graph_blocks_change(const PoolChange *change, Caller caller) {
    uintptr_t address = change->address;
    const Block *block = kept_count > 1 && change->kind == POOL_TAKES_BACK
                             ? pool_block_at(region_around(address), address)
                             : NULL;
    if (block != NULL && block->kept != 0) {
        Kept *entry = &kept[block->kept];
        entry->subject.ended = caller;
        entry->lost_before = lost_count++;
        entry->starts_blank |= change->capture == block->capture;
    }
}

bool graph_block_is_lost(const Access *access) {
    return access->block != 0 && !kept[access->block].is_graphs_own &&
           kept[access->block].subject.ended.call != NULL;
}

static void make_blank(const Subject *block) {
    Region *region = region_around(block->address);
    if (region_is_device_memory(region)) {
        Footprint bytes = footprint_of_bytes(block->address, block->size);
        in_turn_hand_over(region, &bytes, false);
    }
}

static void judge(const Accesses *work, const Access *access, Caller replay, uint64_t lost) {
    if (access->block == 0) {
        return;
    }
    const Kept *entry = &kept[access->block];
    if (access->opens_block && entry->starts_blank) {
        make_blank(&entry->subject);
    } else if (graph_block_is_lost(access) && entry->lost_before < lost) {
        const char *action = access->uses & (USE_WRITE | USE_SCRATCH) ? "write" : "read";
        replay.site = site_replayed(work->caller.site, replay.site);
        findings_next_occasion();
        finding_report(&(Finding){USE_AFTER_FREE,
                                  {action, replay, access->argument, ON_HOST},
                                  {"free", entry->subject.ended, NULL, ON_HOST},
                                  &entry->subject,
                                  .fix = "keep what a graph was captured with for as long as it is "
                                         "replayed, and copy new values into that"},
                       "%s replays %s, which %ss a block that went back to its pool after the "
                       "capture",
                       replay.call, work->caller.call, action);
    }
}

void check_replayed_blocks(const Accesses *accesses, Caller replay, uint64_t lost) {
    LOCK_CHECKER();
    for (int64_t i = 0; i < accesses->count; i++) {
        judge(accesses, &accesses->items[i], replay, lost);
    }
}
