#include "check/order/order.h"

#include "check/spares.h"

#include <stdlib.h>
#include <string.h>

/* Never changed once made, except that a promise is kept. */
struct Moment {
    int64_t references;
    Moment *kept;  /* what a promise stands for */
    size_t marked; /* the stream that it was made on */
    size_t count;
    Time times[]; /* by Timeline.index: that stream's work up to this time */
};

struct Timeline {
    int id;
    size_t index; /* used again after it closes, which is safe because time only grows */
    Time time;
    Time over;                /* the program knows that its work up to here is */
    Time known[WAITER_COUNT]; /* the same for each other waiter */
    Moment *after;
    PendingSet pending[2]; /* reads, then writes: a read need not look at other reads */
    Timeline *next_branch; /* a stream's branches follow it in a list */

    /* What a framework's queue launches is on a branch, which the stream waits for only when the
     * program has emptied that queue. */
    Timeline *queued, *trunk;
    const void *queue;
    bool has_news; /* for the other of the two */
};

static Timeline **timelines;
static size_t timeline_count, timeline_capacity;
static Time now;
static Spares spare_pendings = {.size = sizeof(Pending)};

/* The blocking callback that this thread is in. */
static _Thread_local const Moment *holding;

/* The framework's queue that this thread launches from. */
static _Thread_local const void *served_queue;

static const Moment *meaning_of(const Moment *moment) {
    return moment != NULL && moment->kept != NULL ? moment->kept : moment;
}

static Time time_of(const Moment *moment, size_t index) {
    moment = meaning_of(moment);
    return moment != NULL && index < moment->count ? moment->times[index] : 0;
}

static Moment *retain(Moment *moment) {
    if (moment != NULL) {
        moment->references++;
    }
    return moment;
}

static void release(Moment *moment) {
    if (moment != NULL && --moment->references == 0) {
        free(moment->kept);
        free(moment);
    }
}

static Moment *later_of(const Moment *a, const Moment *b) {
    Moment *moment = check_alloc(sizeof *moment + timeline_count * sizeof(Time));
    if (moment != NULL) {
        *moment = (Moment){.references = 1, .count = timeline_count};
        for (size_t i = 0; i < timeline_count; i++) {
            moment->times[i] = time_of(a, i) > time_of(b, i) ? time_of(a, i) : time_of(b, i);
        }
    }
    return moment;
}

static void destroy(Pending *pending) {
    release(pending->after);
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

/* What the runtime tells */

static Timeline *open_timeline(int id) {
    size_t index = 0;
    while (index < timeline_count && timelines[index] != NULL) {
        index++;
    }
    Timeline *timeline = check_grow(&timelines, &timeline_capacity, index + 1, sizeof(Timeline *))
                             ? check_alloc(sizeof *timeline)
                             : NULL;
    if (timeline != NULL) {
        *timeline = (Timeline){.id = id, .index = index};
        timelines[index] = timeline;
        timeline_count += index == timeline_count;
    }
    return timeline;
}

Timeline *check_stream_opened(int id) {
    LOCK_CHECKER();
    return open_timeline(id);
}

Timeline *check_stream_branch(Timeline *timeline, int id) {
    LOCK_CHECKER();
    if (timeline == NULL) {
        return NULL;
    }
    Timeline **branch = &timeline->next_branch;
    while (*branch != NULL && ((*branch)->id != id || (*branch)->trunk != NULL)) {
        branch = &(*branch)->next_branch;
    }
    if (*branch == NULL) {
        *branch = open_timeline(id);
    }
    return *branch;
}

Pending *order_close(Timeline *timeline) {
    Pending *ended = NULL;
    for (Timeline *next; timeline != NULL; timeline = next) {
        next = timeline->next_branch;
        ended = settle(timeline->after, end_until(timeline, now, ended));
        release(timeline->after);
        timelines[timeline->index] = NULL;
        free(timeline);
    }
    return ended;
}

static void take_news(Timeline *timeline, Timeline *other) {
    Moment *after = other->has_news ? later_of(timeline->after, other->after) : NULL;
    if (after != NULL) {
        after->times[other->index] = ++now;
        release(timeline->after);
        timeline->after = after;
        other->has_news = false;
    }
}

Timeline *order_acting(Timeline *timeline) {
    if (timeline == NULL || served_queue == NULL) {
        return timeline;
    }
    if (timeline->queued == NULL) {
        Timeline *branch = open_timeline(timeline->id);
        if (branch == NULL) {
            return timeline;
        }
        branch->trunk = timeline;
        branch->next_branch = timeline->next_branch;
        timeline->next_branch = timeline->queued = branch;
    }
    timeline->queued->queue = served_queue;
    timeline->queued->has_news = true;
    take_news(timeline->queued, timeline);
    return timeline->queued;
}

const void *check_serves_queue(const void *queue) {
    const void *before = served_queue;
    served_queue = queue;
    return before;
}

void check_queue_emptied(const void *queue) {
    LOCK_CHECKER();
    for (size_t i = 0; i < timeline_count; i++) {
        if (timelines[i] != NULL && timelines[i]->trunk != NULL &&
            (queue == NULL || timelines[i]->queue == queue)) {
            take_news(timelines[i]->trunk, timelines[i]);
        }
    }
}

bool order_overtakes(const Timeline *timeline, const Pending *pending) {
    return pending->timeline == timeline->queued;
}

Moment *check_mark(Timeline *timeline) {
    LOCK_CHECKER();
    timeline = order_acting(timeline);
    Moment *moment = timeline != NULL ? later_of(timeline->after, NULL) : NULL;
    if (moment != NULL) {
        moment->marked = timeline->index;
        moment->times[timeline->index] = ++now;
    }
    return moment;
}

Moment *check_promise(void) {
    LOCK_CHECKER();
    return later_of(NULL, NULL);
}

void check_keep_promise(Moment *promise, Timeline *timeline) {
    Moment *kept = promise != NULL ? check_mark(timeline) : NULL;
    LOCK_CHECKER();
    if (promise != NULL) {
        promise->kept = kept;
    }
}

Moment *check_retain(Moment *moment) {
    LOCK_CHECKER();
    return retain(moment);
}

void check_release(Moment *moment) {
    LOCK_CHECKER();
    release(moment);
}

void check_stream_waits(Timeline *timeline, const Moment *moment) {
    LOCK_CHECKER();
    timeline = order_acting(timeline);
    if (timeline != NULL && moment != NULL) {
        timeline->has_news = true;
        Moment *before = timeline->after;
        timeline->after = later_of(before, moment);
        release(before);
    }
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

Time order_known_until(const Timeline *timeline, const Timeline *other) {
    Time awaited = timeline != NULL ? time_of(timeline->after, other->index) : 0;
    return awaited > other->over ? awaited : other->over;
}

Time order_advance(Timeline *timeline) {
    timeline->has_news = true;
    return timeline->time = ++now;
}

static Pending *create(Timeline *timeline, Caller caller, const char *argument,
                       const Footprint *bytes, bool writes) {
    Pending *pending = spares_take(&spare_pendings);
    if (pending != NULL) {
        *pending = (Pending){.bytes = *bytes,
                             .writes = writes,
                             .time = timeline->time,
                             .after = retain(timeline->after),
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

Time order_now(void) {
    return now;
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

int order_stream_id(const Timeline *timeline) {
    return timeline != NULL ? timeline->id : ON_HOST;
}

void order_edge_set(Edge *edge, const Timeline *waiter, const Timeline *awaited) {
    release(edge->after);
    *edge = (Edge){order_stream_id(waiter), waiter != NULL ? waiter->index : 0, awaited->index, now,
                   retain(awaited->after)};
}

bool order_edge_orders(const Edge *edge, const Timeline *timeline, const Pending *other) {
    bool has_waited = order_stream_id(timeline) == edge->waiter ||
                      (timeline != NULL && edge->waiter != ON_HOST &&
                       time_of(timeline->after, edge->waiter_index) > edge->time);
    size_t index = other->timeline->index;
    return has_waited &&
           other->time <= (index == edge->awaited_index ? edge->time : time_of(edge->after, index));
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
            awaited = later_of(before, each->after);
            release(before);
        }
    }
    for (Pending *next; list != NULL; list = next) {
        next = list->next_ended;
        if (is_known(waiters, list) || list->time <= time_of(awaited, list->timeline->index)) {
            ended = end(list, ended);
        }
    }
    release(awaited);
    return ended;
}
