/* Changes to a region's written bytes that come from no work. Each takes its turn in the journal.
 */
#pragma once

#include "check/memory/regions.h"
#include "check/order/pending.h"

/* The bytes change hands, and then hold values or do not. */
void in_turn_hand_over(Region *region, const Footprint *bytes, bool is_written);

/* Only whether they hold values changes. */
void in_turn_set(Region *region, const Footprint *bytes, bool is_written);

/* How often any have changed hands, which a region's `handed_over_at` remembers. */
uint64_t handovers_so_far(void);

/* It allocates nothing, so a fault's handler may call it. */
void in_turn_set_all(Region *region);

/* For ending its records, which earlier entries may still need. */
void in_turn_call(RegionVisitor *call, Region *region);
