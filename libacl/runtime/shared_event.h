/* An event's records as other processes see them. Every call needs the runtime's lock, unless it
 * says otherwise. */
#pragma once

#include "runtime/offers.h"
#include "runtime/stream.h"

/* Counted. */
typedef struct SharedEvent {
    Object object;
    struct EventPage *page;
    Token token;
    struct Slab *slab; /* in the process that exported it */
    Deadline next_probe;
    int64_t queued_waits;
} SharedEvent;

/* One record, by any process. 0 is none. */
typedef uint64_t SharedRecord;

/* The offer lasts until offers_withdraw_of is given the result. */
Status shared_event_create(SharedEvent **event);

/* Under no lock. `named` is as in offers.h. */
Status shared_event_open(Token token, const char *named, SharedEvent **event);

/* Makes a new record the latest. Those of one stream must be completed in their order. */
Status shared_event_publish(SharedEvent *event, const Stream *stream, SharedRecord *record);
void shared_event_complete(SharedEvent *event, SharedRecord record, const Failures *failures);

SharedRecord shared_event_latest(const SharedEvent *event);

/* These are for the records of other processes. A record fails if its process ends first. */
Status shared_event_query(SharedEvent *event, SharedRecord record, bool *is_complete);
Status shared_event_synchronize(SharedEvent *event, SharedRecord record, Deadline deadline);
Status shared_event_queue_wait(SharedEvent *event, SharedRecord record, Stream *stream);
