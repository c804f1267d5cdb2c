/* Each stream's place in time, and what it has waited for. */
#pragma once

#include "check/order/pending.h"

Time order_now(void);

/* Where this thread's work on that stream goes: on a branch, if it serves a framework's queue. */
Timeline *order_acting(Timeline *timeline);

/* Whether a conflicting access came to this same stream through such a queue. */
bool order_overtakes(const Timeline *timeline, const Pending *pending);

/* The time up to which the work of `other` comes before the next of `timeline`, which may be null.
 */
Time order_known_until(const Timeline *timeline, const Timeline *other);

/* Each call is a new place in the stream's order, which the accesses added next share. */
Time order_advance(Timeline *timeline);

/* A wait that was never made: of a stream or the host, for all that another stream had queued. */
typedef struct Edge {
    int waiter; /* a stream's id, or ON_HOST */
    size_t waiter_index, awaited_index;
    Time time;
    Moment *after; /* what the awaited stream had itself waited for */
} Edge;

/* Makes `edge`, which is zeroed or was set before, such a wait at this time. */
void order_edge_set(Edge *edge, const Timeline *waiter, const Timeline *awaited);

/* Whether that wait would have put `other` before the next access of `timeline`. */
bool order_edge_orders(const Edge *edge, const Timeline *timeline, const Pending *other);

/* ON_HOST for null. */
int order_stream_id(const Timeline *timeline);
