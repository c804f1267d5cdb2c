/* Which bytes of device memory have been given values. Footprints lie inside their regions.
 * Only entries of the journal ask or change this, in their turn: see cases.h and in_turn.h. */
#pragma once

#include "check/order/pending.h"

/* With nothing written. False if memory is out. */
bool written_start(Region *region);
void written_end(Region *region);

void written_set(Region *region, const Footprint *bytes, bool is_written);

/* It neither allocates nor frees, so a fault's handler may call it. */
void written_set_all(Region *region);

/* The offset in the region of one of the bytes that is in this state, or -1. */
int64_t written_find(const Region *region, const Footprint *bytes, bool is_written);

/* Each byte takes the state of its source. If the elements differ in size, one is unwritten if all
 * of its source is. `from` broadcasts to `to`. */
void written_copy(Region *to_region, const Footprint *to, const Region *from_region,
                  const Footprint *from);

/* The same for ranges, by their offsets in the regions. If no byte is found, `end` is given. */
void written_set_range(Region *region, int64_t first, int64_t end, bool is_written);
int64_t written_find_in_range(const Region *region, int64_t first, int64_t end, bool is_written);
void written_copy_range(Region *to_region, int64_t to, const Region *from_region, int64_t from,
                        int64_t bytes);
