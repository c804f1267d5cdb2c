/* Which thread runs a stream's callbacks, and the callbacks that are due on it. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/stream.h"

/* Subscriptions and callbacks are retained and released under the runtime's lock. */

typedef struct Callback Callback;

/* It outlives its end for as long as callbacks launched under it do. */
typedef struct Subscription {
    Object object;
    Link link;
    uint64_t thread;
    bool thread_has_ended;
    Stream *stream; /* null once that is closed */
    enum { ACTIVE, ENDED, ABANDONED } state;
    Deadline abandon_at;    /* counts only while it is ENDED and a callback is due */
    int untaken;            /* callbacks launched, and neither taken nor cancelled */
    Callback *first, *last; /* those that are due */
    List running;
    Signal changed;
} Subscription;

struct Callback {
    Object object;
    Task task;
    Subscription *subscription; /* null if the stream's own thread runs it */
    Stream *stream;             /* whose task it is: in a replay, maybe not the subscribed one */
    bool has_come_due, holds_stream;
    aclrtCallback function;
    void *data;
    uint64_t turn; /* orders the due callbacks of a thread's several streams */
    enum { CALLBACK_UNFINISHED, CALLBACK_DONE, CALLBACK_CANCELLED } outcome;
    Failures failures; /* of the work before it */
    Moment *launched;  /* for the checker */
    Callback *next;    /* while it is due */
    Link link;         /* while it runs */
};

/* Wakes the threads that wait for a callback to run. */
extern Signal reports;

/* These take the runtime's lock. */

Status subscription_begin(uint64_t thread, aclrtStream handle);
Status subscription_end(uint64_t thread, aclrtStream handle);

/* These need it. */

/* The stream's active one. */
Status subscription_find(aclrtStream handle, Subscription **subscription);

/* This thread's subscription whose callback has been due longest, or else any that may yet have
 * one. */
Subscription *subscription_next_for_caller(void);

/* Takes a reference until the callback is over. If no thread will come for it, it is cancelled. */
void subscription_add_due(Subscription *subscription, Callback *callback);

/* Around the running of the first that is due. */
Callback *subscription_start_callback(Subscription *subscription);
void subscription_finish_callback(Callback *callback);

/* Waits for a change, and cancels the callbacks if the grace has run out. */
void subscription_await_thread(Subscription *subscription);

/* Ends the stream's subscription. If its work is being dropped, its callbacks are too. */
void subscriptions_begin_closing(Stream *stream);

/* Once the stream is drained: waits until its callbacks are all taken or cancelled. */
void subscriptions_finish_closing(Stream *stream);
