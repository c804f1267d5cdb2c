/* Happens-before, by vector clocks.
 *
 * Work that the program knows to be over comes before all that it does next, so it is forgotten.
 * What is left is pending, and an access conflicts with any of that which it does not wait for. */
#pragma once

#include "check/findings.h"
#include "check/order/clocks.h"
#include "check/order/history.h"
#include "check/order/pending.h"

/* The latest pending access that has a byte in common with `bytes`, where one of the two writes and
 * nothing orders them; or null. A null timeline is the calling thread, now. */
const Pending *order_find_conflict(const Timeline *timeline, const Footprint *bytes, bool writes);

/* Visits all such accesses. A named one may prove to have no byte in common, and only those of its
 * history's visits count that are later than order_known_until. */
void order_visit_conflicts(const Timeline *timeline, const Footprint *bytes, bool writes,
                           PendingVisitor *visit, void *context);

/* Gives the new record, or null if it only replaces one like it. */
const Pending *order_add(Timeline *timeline, Caller caller, const char *argument,
                         const Footprint *bytes, bool writes, Region *pinned);

/* For an access in which indices choose. Gives the history that is to get its bytes, or null. */
History *order_add_named(Timeline *timeline, Caller caller, const char *argument,
                         const Footprint *bytes, bool writes);

/* Visits every pending access that may have bytes in [low, high). */
void order_visit(uintptr_t low, uintptr_t high, PendingVisitor *visit, void *context);

/* The same for those that were queued after order_now gave `time`. */
void order_visit_since(uintptr_t low, uintptr_t high, Time time, PendingVisitor *visit,
                       void *context);

/* Each ends accesses, and gives them as a list for order_free: those before a moment, those of a
 * stream that closes with all that it waited for, and those that may have bytes in [low, high). */
Pending *order_settle(const Moment *moment);
Pending *order_close(Timeline *timeline);
Pending *order_forget(uintptr_t low, uintptr_t high);
void order_free(Pending *ended);

/* A waiter other than the program has learnt that this work is over. It stays pending. */
void order_note_known(Waiter waiter, const Moment *moment);

/* As order_forget, but only what is later than `time`, and one of `waiters` knows to be over. That
 * has a bit for each. */
Pending *order_forget_known(unsigned waiters, uintptr_t low, uintptr_t high, Time time);

/* This thread is in the blocking callback that was launched at this moment, or with null in none.
 */
void order_hold(const Moment *launched);

static inline Touch touch_of(const Pending *pending) {
    return (Touch){pending->writes ? "write" : "read", pending->caller, pending->argument,
                   order_stream_id(pending->timeline)};
}
