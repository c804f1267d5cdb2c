#include "check/memory/in_turn.h"

#include "check/memory/written.h"

#include <stddef.h>
#include <stdlib.h>

typedef struct Change {
    JournalEntry entry;
    Region *region;
    RegionVisitor *call; /* or else the rest */
    Footprint bytes;
    bool is_written;
} Change;

static uint64_t handovers;

static void apply(const Change *change) {
    if (change->call != NULL) {
        change->call(change->region);
    } else {
        written_set(change->region, &change->bytes, change->is_written);
    }
}

static void take_change(JournalEntry *entry) {
    apply((Change *)entry);
    free(entry);
}

static void add(const Change *change) {
    if (journal_is_empty()) {
        apply(change);
        return;
    }
    Change *kept = check_alloc(sizeof *kept);
    if (kept != NULL) {
        *kept = *change;
        kept->entry.take = take_change;
        journal_add(&kept->entry);
    }
}

void in_turn_set(Region *region, const Footprint *bytes, bool is_written) {
    add(&(Change){.region = region, .bytes = *bytes, .is_written = is_written});
}

void in_turn_hand_over(Region *region, const Footprint *bytes, bool is_written) {
    region->handed_over_at = ++handovers;
    in_turn_set(region, bytes, is_written);
}

uint64_t handovers_so_far(void) {
    return handovers;
}

static void take_all_written(JournalEntry *entry) {
    entry->take = NULL;
    written_set_all((Region *)((char *)entry - offsetof(Region, all_written)));
}

void in_turn_set_all(Region *region) {
    if (region->all_written.take == NULL) {
        region->all_written.take = take_all_written;
        journal_add(&region->all_written);
    }
}

void in_turn_call(RegionVisitor *call, Region *region) {
    add(&(Change){.region = region, .call = call});
}
