/* Page protection at the program's addresses. Device and freed memory is closed. Pinned memory is
 * closed where pending work writes, read-only where it reads, and all closed unless PINNED_OPEN. */
#pragma once

#include "check/order/pending.h"

/* Opens new pinned memory. False if that fails. */
bool protection_start(Region *region);

/* For new pending work in pinned memory. */
void protection_add(const Pending *pending);

/* For a list of ended accesses from order.h, which it frees. It includes protection_restore. */
void protection_end(Pending *ended);

/* For pinned memory whose state has changed. */
void protection_review(Region *region);

/* For a region that was just freed. */
void protection_close(Region *region);

/* Each lets the program go on, until protection_restore: at one page of pinned memory, or in as
 * much of any region as is simple. False if that fails. */
bool protection_lift_page(Region *region, uintptr_t address);
bool protection_lift(Region *region, uintptr_t address);

void protection_restore(void);

/* For freed memory that queued work may be about to use through the program's addresses. */
void protection_lift_for_good(Region *region);

/* Before a region is destroyed. */
void protection_forget(Region *region);
