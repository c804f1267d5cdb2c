/* What one stream's operators named in one view, such as the pages that they wrote in a cache. The
 * view is pending as a whole, and this tells which of its bytes were really touched, and when. */
#pragma once

#include "check/order/pending.h"

typedef struct Span {
    uintptr_t low, high;
} Span;

/* A zeroed one is empty. */
typedef struct Spans {
    Span *items; /* for free() */
    size_t count, capacity;
    bool is_sorted;
} Spans;

void spans_add(Spans *spans, uintptr_t low, uintptr_t high);

/* An address in one of the spans that shares a byte with `bytes`, or 0. */
uintptr_t spans_find(Spans *spans, const Footprint *bytes);

/* One operator's part in a history. */
typedef struct Visit {
    Time time;
    Caller caller;
    char argument[32];

    /* The history's own. */
    Spans spans;
    int64_t references;
    struct Visit *next;
} Visit;

/* Empty, with one reference; or null. */
History *history_create(void);
History *history_retain(History *history);
void history_release(History *history);

/* Adds the latest visit, and takes its spans. Those up to `over` are no longer asked for. */
void history_add(History *history, const Visit *visit, Spans *spans, Time over);

typedef struct Meeting {
    const Visit *visit; /* null if there is none; it lasts until the history changes */
    uintptr_t address;
} Meeting;

/* The latest visit after `since` that touched one of these bytes. */
Meeting history_meet_view(History *history, Time since, const Footprint *bytes);
Meeting history_meet_spans(History *history, Time since, Spans *spans);
