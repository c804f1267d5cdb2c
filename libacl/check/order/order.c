/* The pending accesses of all streams: how they are added, sought and ended. */
#include "check/order/order.h"

#include "check/order/timeline.h"
#include "check/spares.h"

#include <stdlib.h>
#include <string.h>

SPARES(spare_pendings, sizeof(Pending));

/* The blocking callback that this thread is in. */
static _Thread_local const Moment *holding;

static void destroy(Pending *pending) {
    moment_release(pending->after);
    history_release(pending->history);
    spares_give(&spare_pendings, pending);
}

/* Takes it out of its set, and puts it at the head of `ended`. */
static Pending *end(Pending *pending, Pending *ended) {
    pending_remove(&pending->timeline->pending[pending->writes], pending);
    pending->next_ended = ended;
    return pending;
}

static Pending *end_until(Timeline *timeline, Time time, Pending *ended) {
    timeline->over = time > timeline->over ? time : timeline->over;
    for (PendingSet *set = timeline->pending; set < timeline->pending + 2; set++) {
        if (set->root != NULL && set->root->latest <= time) {
            ended = pending_remove_all(set, ended);
        }
        while (set->oldest != NULL && set->oldest->time <= time) {
            ended = end(set->oldest, ended);
        }
    }
    return ended;
}

static Pending *settle(const Moment *moment, Pending *ended) {
    for (size_t i = 0; i < timeline_count; i++) {
        if (timelines[i] != NULL) {
            ended = end_until(timelines[i], time_of(moment, i), ended);
        }
    }
    return ended;
}

Pending *order_settle(const Moment *moment) {
    return settle(moment, NULL);
}

void order_free(Pending *ended) {
    for (Pending *next; ended != NULL; ended = next) {
        next = ended->next_ended;
        destroy(ended);
    }
}

Pending *order_close(Timeline *timeline) {
    Pending *ended = NULL;
    for (Timeline *next; timeline != NULL; timeline = next) {
        next = timeline->next_branch;
        ended = settle(timeline->after, end_until(timeline, order_now(), ended));
        moment_release(timeline->after);
        timelines[timeline->index] = NULL;
        free(timeline);
    }
    return ended;
}

void order_hold(const Moment *launched) {
    holding = meaning_of(launched);
}

/* Accesses */

static bool waits_for_this_thread(const Pending *pending) {
    if (holding == NULL) {
        return false;
    }
    size_t held = holding->marked;
    Time reached = pending->timeline->index == held ? pending->time : time_of(pending->after, held);
    return reached >= holding->times[held];
}

typedef struct Search {
    const Footprint *bytes;
    bool is_host;
    const Pending *found;
    PendingVisitor *visit; /* if not null, it gets them all */
    void *context;
} Search;

static void consider(const Pending *pending, void *context) {
    Search *search = context;
    if ((search->found == NULL || pending->time > search->found->time) &&
        !(search->is_host && waits_for_this_thread(pending)) &&
        footprints_meet(search->bytes, &pending->bytes)) {
        if (search->visit != NULL) {
            search->visit(pending, search->context);
        } else {
            search->found = pending;
        }
    }
}

static const Pending *search_for(const Timeline *timeline, const Footprint *bytes, bool writes,
                                 PendingVisitor *visit, void *context) {
    Search search = {bytes, timeline == NULL, NULL, visit, context};
    for (size_t i = 0; i < timeline_count; i++) {
        if (timelines[i] == NULL || timelines[i] == timeline) {
            continue;
        }
        for (int set = 1; set >= !writes; set--) {
            pending_visit(&timelines[i]->pending[set], bytes,
                          timeline != NULL ? time_of(timeline->after, i) : 0, consider, &search);
        }
    }
    return search.found;
}

const Pending *order_find_conflict(const Timeline *timeline, const Footprint *bytes, bool writes) {
    return search_for(timeline, bytes, writes, NULL, NULL);
}

void order_visit_conflicts(const Timeline *timeline, const Footprint *bytes, bool writes,
                           PendingVisitor *visit, void *context) {
    search_for(timeline, bytes, writes, visit, context);
}

static Pending *create(Timeline *timeline, Caller caller, const char *argument,
                       const Footprint *bytes, bool writes) {
    Pending *pending = spares_take(&spare_pendings);
    if (pending != NULL) {
        *pending = (Pending){.bytes = *bytes,
                             .writes = writes,
                             .time = timeline->time,
                             .after = moment_retain(timeline->after),
                             .timeline = timeline,
                             .caller = caller};
        memccpy(pending->argument, argument, '\0', sizeof pending->argument - 1);
    }
    return pending;
}

const Pending *order_add(Timeline *timeline, Caller caller, const char *argument,
                         const Footprint *bytes, bool writes, Region *pinned) {
    Pending *pending = create(timeline, caller, argument, bytes, writes);
    if (pending == NULL) {
        return NULL;
    }
    pending->pinned = pinned;
    Pending *replaced = pending_add(&timeline->pending[writes], pending);
    if (replaced != NULL) {
        destroy(replaced);
    }
    return replaced == NULL ? pending : NULL;
}

History *order_add_named(Timeline *timeline, Caller caller, const char *argument,
                         const Footprint *bytes, bool writes) {
    Pending *pending = create(timeline, caller, argument, bytes, writes);
    if (pending == NULL) {
        return NULL;
    }
    pending->is_named = true;
    Pending *replaced = pending_add(&timeline->pending[writes], pending);
    pending->history = replaced != NULL ? history_retain(replaced->history) : history_create();
    if (replaced != NULL) {
        destroy(replaced);
    }
    return pending->history;
}

void order_visit(uintptr_t low, uintptr_t high, PendingVisitor *visit, void *context) {
    order_visit_since(low, high, 0, visit, context);
}

void order_visit_since(uintptr_t low, uintptr_t high, Time time, PendingVisitor *visit,
                       void *context) {
    Footprint bytes = footprint_of_bytes(low, high - low);
    for (size_t i = 0; i < timeline_count; i++) {
        for (int set = 0; timelines[i] != NULL && set < 2; set++) {
            pending_visit(&timelines[i]->pending[set], &bytes, time, visit, context);
        }
    }
}

static void gather(const Pending *pending, void *context) {
    Pending **list = context;
    ((Pending *)pending)->next_ended = *list;
    *list = (Pending *)pending;
}

Pending *order_forget(uintptr_t low, uintptr_t high) {
    Pending *list = NULL, *ended = NULL;
    order_visit(low, high, gather, (void *)&list);
    for (Pending *next; list != NULL; list = next) {
        next = list->next_ended;
        ended = end(list, ended);
    }
    return ended;
}

/* What a framework knows */

static unsigned informed_waiters;

void order_note_known(Waiter waiter, const Moment *moment) {
    informed_waiters |= 1U << waiter;
    moment = meaning_of(moment);
    for (size_t i = 0; moment != NULL && i < timeline_count; i++) {
        if (timelines[i] != NULL && (waiter != WAITER_WATCHDOG || i == moment->marked) &&
            timelines[i]->known[waiter] < time_of(moment, i)) {
            timelines[i]->known[waiter] = time_of(moment, i);
        }
    }
}

static bool is_known(unsigned waiters, const Pending *pending) {
    for (int waiter = 0; waiter < WAITER_COUNT; waiter++) {
        if (waiters >> waiter & 1 && pending->time <= pending->timeline->known[waiter]) {
            return true;
        }
    }
    return false;
}

Pending *order_forget_known(unsigned waiters, uintptr_t low, uintptr_t high, Time time) {
    Pending *list = NULL, *ended = NULL;
    if (waiters & informed_waiters) {
        order_visit_since(low, high, time, gather, (void *)&list);
    }
    Moment *awaited = NULL; /* by the known ones, so it is over too */
    for (const Pending *each = list; each != NULL; each = each->next_ended) {
        if (each->after != NULL && is_known(waiters, each)) {
            Moment *before = awaited;
            awaited = moment_later_of(before, each->after);
            moment_release(before);
        }
    }
    for (Pending *next; list != NULL; list = next) {
        next = list->next_ended;
        if (is_known(waiters, list) || list->time <= time_of(awaited, list->timeline->index)) {
            ended = end(list, ended);
        }
    }
    moment_release(awaited);
    return ended;
}
