/* Most histories are never asked, so visits are only listed. They are laid over each other, in a
 * tree of each byte's latest visit, when a question comes or the list grows long. */
#include "check/order/history.h"

#include <search.h>
#include <stdlib.h>

enum { LONGEST_LIST = 64 };

void spans_add(Spans *spans, uintptr_t low, uintptr_t high) {
    Span *last = spans->count > 0 ? &spans->items[spans->count - 1] : NULL;
    if (last != NULL && low >= last->low && low <= last->high) {
        last->high = high > last->high ? high : last->high;
    } else if (check_grow(&spans->items, &spans->capacity, spans->count + 1, sizeof(Span))) {
        spans->items[spans->count++] = (Span){low, high};
        spans->is_sorted = false;
    }
}

static int compare_starts(const void *left, const void *right) {
    const Span *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

/* Afterwards they rise, and none touches the next. */
static void sort(Spans *spans) {
    if (spans->is_sorted || spans->count == 0) {
        return;
    }
    qsort(spans->items, spans->count, sizeof(Span), compare_starts);
    size_t count = spans->count;
    spans->count = 1;
    for (size_t i = 1; i < count; i++) {
        spans_add(spans, spans->items[i].low, spans->items[i].high);
    }
    spans->is_sorted = true;
}

static bool span_meets(Span span, const Footprint *bytes) {
    Footprint own = footprint_of_bytes(span.low, span.high - span.low);
    return footprints_meet(&own, bytes);
}

uintptr_t spans_find(Spans *spans, const Footprint *bytes) {
    sort(spans);
    size_t at = 0;
    for (size_t end = spans->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (spans->items[middle].high <= bytes->low) {
            at = middle + 1;
        } else {
            end = middle;
        }
    }
    for (; at < spans->count && spans->items[at].low < bytes->high; at++) {
        if (span_meets(spans->items[at], bytes)) {
            return spans->items[at].low > bytes->low ? spans->items[at].low : bytes->low;
        }
    }
    return 0;
}

struct History {
    int64_t references;
    Visit *oldest, *newest;
    int listed;
    void *tree; /* of Layer */
};

typedef struct Layer {
    Span span;
    Visit *visit;
} Layer;

/* Those that overlap are equal. */
static int compare_spans(const void *left, const void *right) {
    const Span *a = left, *b = right;
    return a->high <= b->low ? -1 : b->high <= a->low;
}

static Layer *layer_in(const History *history, Span span) {
    Layer **found = span.low < span.high ? tfind(&span, &history->tree, compare_spans) : NULL;
    return found != NULL ? *found : NULL;
}

static void release_visit(Visit *visit) {
    if (--visit->references == 0) {
        free(visit);
    }
}

static void free_layer(void *layer) {
    release_visit(((Layer *)layer)->visit);
    free(layer);
}

static void insert(History *history, Span span, Visit *visit) {
    Layer *layer = span.low < span.high ? check_alloc(sizeof *layer) : NULL;
    if (layer != NULL) {
        *layer = (Layer){span, visit};
        visit->references++;
        if (tsearch(layer, &history->tree, compare_spans) == NULL) {
            visit->references--;
            free(layer);
        }
    }
}

static void cover(History *history, Span span, Visit *visit) {
    for (Layer *old; (old = layer_in(history, span)) != NULL; free_layer(old)) {
        tdelete(old, &history->tree, compare_spans);
        insert(history, (Span){old->span.low, span.low}, old->visit);
        insert(history, (Span){span.high, old->span.high}, old->visit);
    }
    insert(history, span, visit);
}

static void unlist_oldest(History *history, bool is_needed) {
    Visit *visit = history->oldest;
    history->oldest = visit->next;
    history->listed--;
    if (is_needed) {
        sort(&visit->spans);
        for (size_t i = 0; i < visit->spans.count; i++) {
            cover(history, visit->spans.items[i], visit);
        }
    }
    free(visit->spans.items);
    release_visit(visit);
}

History *history_create(void) {
    return history_retain(check_alloc(sizeof(History)));
}

History *history_retain(History *history) {
    if (history != NULL) {
        history->references++;
    }
    return history;
}

void history_release(History *history) {
    if (history != NULL && --history->references == 0) {
        while (history->oldest != NULL) {
            unlist_oldest(history, false);
        }
        tdestroy(history->tree, free_layer);
        free(history);
    }
}

void history_add(History *history, const Visit *visit, Spans *spans, Time over) {
    while (history->oldest != NULL &&
           (history->oldest->time <= over || history->listed >= LONGEST_LIST)) {
        unlist_oldest(history, history->oldest->time > over);
    }
    Visit *kept = spans->count > 0 ? check_alloc(sizeof *kept) : NULL;
    if (kept != NULL) {
        *kept = *visit;
        kept->spans = *spans;
        kept->references = 1;
        kept->next = NULL;
        *spans = (Spans){0};
        *(history->oldest != NULL ? &history->newest->next : &history->oldest) = kept;
        history->newest = kept;
        history->listed++;
    }
}

typedef struct Question {
    const History *history;
    Time since;             /* which rises to that of the best answer so far */
    const Footprint *bytes; /* or null for all in the span */
    Meeting answer;
} Question;

static void ask(Question *question, Span span) {
    for (const Layer *layer; (layer = layer_in(question->history, span)) != NULL;
         span.low = layer->span.high) {
        ask(question, (Span){span.low, layer->span.low});
        if (layer->visit->time > question->since &&
            (question->bytes == NULL || span_meets(layer->span, question->bytes))) {
            question->since = layer->visit->time;
            question->answer =
                (Meeting){layer->visit, layer->span.low > span.low ? layer->span.low : span.low};
        }
    }
}

static Question question_for(History *history, Time since, const Footprint *bytes) {
    while (history->oldest != NULL) {
        unlist_oldest(history, true);
    }
    return (Question){.history = history, .since = since, .bytes = bytes};
}

Meeting history_meet_view(History *history, Time since, const Footprint *bytes) {
    Question question = question_for(history, since, bytes);
    ask(&question, (Span){bytes->low, bytes->high});
    return question.answer;
}

Meeting history_meet_spans(History *history, Time since, Spans *spans) {
    Question question = question_for(history, since, NULL);
    sort(spans);
    for (size_t i = 0; i < spans->count; i++) {
        ask(&question, spans->items[i]);
    }
    return question.answer;
}
