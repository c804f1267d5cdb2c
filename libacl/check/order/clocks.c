#include "check/order/clocks.h"

#include "check/order/timeline.h"

Timeline **timelines;
size_t timeline_count;
static size_t timeline_capacity;
static Time now;

/* The framework's queue that this thread launches from. */
static _Thread_local const void *served_queue;

Moment *moment_later_of(const Moment *a, const Moment *b) {
    Moment *moment = check_alloc(sizeof *moment + timeline_count * sizeof(Time));
    if (moment != NULL) {
        *moment = (Moment){.references = 1, .count = timeline_count};
        for (size_t i = 0; i < timeline_count; i++) {
            moment->times[i] = time_of(a, i) > time_of(b, i) ? time_of(a, i) : time_of(b, i);
        }
    }
    return moment;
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

static void take_news(Timeline *timeline, Timeline *other) {
    Moment *after = other->has_news ? moment_later_of(timeline->after, other->after) : NULL;
    if (after != NULL) {
        after->times[other->index] = ++now;
        moment_release(timeline->after);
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
    Moment *moment = timeline != NULL ? moment_later_of(timeline->after, NULL) : NULL;
    if (moment != NULL) {
        moment->marked = timeline->index;
        moment->times[timeline->index] = ++now;
    }
    return moment;
}

Moment *check_promise(void) {
    LOCK_CHECKER();
    return moment_later_of(NULL, NULL);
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
    return moment_retain(moment);
}

void check_release(Moment *moment) {
    LOCK_CHECKER();
    moment_release(moment);
}

void check_stream_waits(Timeline *timeline, const Moment *moment) {
    LOCK_CHECKER();
    timeline = order_acting(timeline);
    if (timeline != NULL && moment != NULL) {
        timeline->has_news = true;
        Moment *before = timeline->after;
        timeline->after = moment_later_of(before, moment);
        moment_release(before);
    }
}

Time order_known_until(const Timeline *timeline, const Timeline *other) {
    Time awaited = timeline != NULL ? time_of(timeline->after, other->index) : 0;
    return awaited > other->over ? awaited : other->over;
}

Time order_advance(Timeline *timeline) {
    timeline->has_news = true;
    return timeline->time = ++now;
}

Time order_now(void) {
    return now;
}

int order_stream_id(const Timeline *timeline) {
    return timeline != NULL ? timeline->id : ON_HOST;
}

void order_edge_set(Edge *edge, const Timeline *waiter, const Timeline *awaited) {
    moment_release(edge->after);
    *edge = (Edge){order_stream_id(waiter), waiter != NULL ? waiter->index : 0, awaited->index, now,
                   moment_retain(awaited->after)};
}

bool order_edge_orders(const Edge *edge, const Timeline *timeline, const Pending *other) {
    bool has_waited = order_stream_id(timeline) == edge->waiter ||
                      (timeline != NULL && edge->waiter != ON_HOST &&
                       time_of(timeline->after, edge->waiter_index) > edge->time);
    size_t index = other->timeline->index;
    return has_waited &&
           other->time <= (index == edge->awaited_index ? edge->time : time_of(edge->after, index));
}
