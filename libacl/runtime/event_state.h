/* What an event is, for event.c and event_queries.c. All under the runtime's lock. */
#pragma once

#include "runtime/capture.h"
#include "runtime/event_kind.h"
#include "runtime/external_event.h"
#include "runtime/shared_event.h"

/* Marks and events are retained and released under the runtime's lock. */

/* One record: a place in a stream's order, and the time at which the stream came to it. */
typedef struct Mark {
    Object object;
    Task task;
    Stream *stream;
    Ticket ticket;

    /* Valid once the ticket is complete. */
    int64_t time;
    Failures failures;

    bool is_reached;     /* as the ticket is about to be */
    SharedEvent *shared; /* where it was published, or null */
    SharedRecord record;
} Mark;

typedef struct Event {
    Object object;
    Link link;
    aclrtEvent handle;
    Mark *mark; /* the latest record; null before the first and after a reset */
    int64_t queued_waits;
    EventKind kind;
    SharedEvent *shared;     /* once it is exported, or if it was imported */
    Moment *moment;          /* the checker's mark, which a reset clears when it is called */
    CapturedRecord captured; /* hides `mark` while its capture lasts */
    External external;
} Event;

static inline bool mark_is_complete(const Mark *mark) {
    return mark->stream->queue.completed >= mark->ticket;
}

/* The present record if it is not the event's own mark, or else 0. */
static inline SharedRecord foreign_record(const Event *event) {
    SharedRecord latest = event->shared != NULL ? shared_event_latest(event->shared) : 0;
    return event->mark != NULL && event->mark->record == latest ? 0 : latest;
}

Status event_require_unshared(const Event *event, const char *argument, const char *action);

/* For the host's questions, which a record in a capture cannot answer. */
Status event_find_uncaptured(aclrtEvent handle, const char *argument, Event **event);
