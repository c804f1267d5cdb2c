/* One stream's accesses that the program does not yet know to be over, by address and by age. */
#pragma once

#include "check/findings.h"
#include "check/order/comb.h"
#include "check/state.h"

/* Counts what is queued, on all streams together. */
typedef uint64_t Time;

/* The bytes that an access touches. All lie in [low, high). */
typedef struct Footprint {
    uintptr_t address, low, high;
    Tensor view;
} Footprint;

Footprint footprint_of(uintptr_t address, const Tensor *view);
Footprint footprint_of_bytes(uintptr_t address, size_t size);
bool footprints_meet(const Footprint *a, const Footprint *b);

typedef struct History History;

typedef struct Pending {
    /* A treap, whose nodes know their subtree's highest address, latest time and comb. What a
     * search reads lies together, up to the ends of `bytes`. */
    Comb comb;
    uint64_t priority;
    uintptr_t highest;
    Time latest;
    struct Pending *children[2];

    Time time;
    Footprint bytes;
    Comb own_comb;
    History *history; /* if indices chose among the bytes: see history.h */
    bool is_named;    /* so it has one */
    bool writes;
    Moment *after; /* the work of other streams that it waits for */
    Timeline *timeline;
    Region *pinned; /* the pinned memory that it is in, if any */
    struct Pending *older, *newer, *next_ended;
    Caller caller;
    Subject former; /* the pool's block that it was in, once that has gone back; or zeroed */
    char argument[32];
} Pending;

typedef struct PendingSet {
    Pending *root, *oldest, *newest;
} PendingSet;

/* Adds the latest access. An earlier one that is just like it says nothing more, so it is taken out
 * and given back: a loop that never waits keeps a constant number. */
Pending *pending_add(PendingSet *set, Pending *pending);

void pending_remove(PendingSet *set, Pending *pending);

/* Puts them at the head of `ended`, a list by `next_ended`. */
Pending *pending_remove_all(PendingSet *set, Pending *ended);

typedef void PendingVisitor(const Pending *pending, void *context);

/* Visits those later than `time` that may have some of these bytes. */
void pending_visit(const PendingSet *set, const Footprint *bytes, Time time, PendingVisitor *visit,
                   void *context);
