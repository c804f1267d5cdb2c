/* Which bytes of device memory have been given values. Footprints lie inside their regions. */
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

/* Each byte takes the state of its source. The views have one element size, and `from` broadcasts
 * to `to`. */
void written_copy(Region *to_region, const Footprint *to, const Region *from_region,
                  const Footprint *from);
