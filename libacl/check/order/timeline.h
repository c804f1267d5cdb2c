/* The streams' vector clocks, for clocks.c and order.c. */
#pragma once

#include "check/order/pending.h"

#include <stdlib.h>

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

/* By Timeline.index; null where one has closed. */
extern Timeline **timelines;
extern size_t timeline_count;

static inline const Moment *meaning_of(const Moment *moment) {
    return moment != NULL && moment->kept != NULL ? moment->kept : moment;
}

static inline Time time_of(const Moment *moment, size_t index) {
    moment = meaning_of(moment);
    return moment != NULL && index < moment->count ? moment->times[index] : 0;
}

static inline Moment *moment_retain(Moment *moment) {
    if (moment != NULL) {
        moment->references++;
    }
    return moment;
}

static inline void moment_release(Moment *moment) {
    if (moment != NULL && --moment->references == 0) {
        free(moment->kept);
        free(moment);
    }
}

/* A new one. Either may be null. */
Moment *moment_later_of(const Moment *a, const Moment *b);
