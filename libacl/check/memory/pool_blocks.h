/* The blocks that a framework's pool has marked inside an allocation. */
#pragma once

#include "check/findings.h"
#include "check/order/pending.h"

/* Reports an access that starts in a block and leaves it, or that touches one not in use. */
void pool_blocks_judge(const Region *region, Touch touch, const Footprint *bytes);

void pool_blocks_forget(Region *region);
