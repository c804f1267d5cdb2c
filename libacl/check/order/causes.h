/* Which conflicts one missing wait explains. Under the checker's lock.
 *
 * The first conflict shows where a wait is missing. Any later one that this wait would have ordered
 * has the same cause. Work that was queued after that place needs a wait of its own. */
#pragma once

#include "check/order/order.h"

/* Of an access on `timeline`, or with null by the host, that conflicts with `other`. Good until the
 * next call. */
SharedCause *cause_of_conflict(const Timeline *timeline, const Pending *other);

/* The same for one that may prove to be no conflict, and so shows no wait to be missing. */
SharedCause cause_known_for(const Timeline *timeline, const Pending *other);

/* In a forked child, whose records start anew. */
void causes_forget(void);
