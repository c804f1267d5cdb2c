#include "runtime/subscription.h"

#include "base/alloc.h"
#include "base/thread.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <stdio.h>

/* How long a thread has to take a callback once its subscription has ended. */
enum { GRACE_NS = 2000 * 1000 * 1000 };

Signal reports;

static List subscriptions;
static uint64_t turns;

static Subscription *subscription_at(Link *link) {
    return CONTAINER_OF(link, Subscription, link);
}

static void free_subscription(Object *object) {
    list_remove(&subscriptions, &((Subscription *)object)->link);
    alloc_free(object);
}

static void watch_for_callers_end(void);

static Subscription *find_subscription(const Stream *stream, bool active_only) {
    for (Link *link = subscriptions.first; link != NULL; link = link->next) {
        Subscription *subscription = subscription_at(link);
        if (subscription->stream == stream && (!active_only || subscription->state == ACTIVE)) {
            return subscription;
        }
    }
    return NULL;
}

Subscription *subscription_next_for_caller(void) {
    watch_for_callers_end();
    Subscription *best = NULL;
    for (Link *link = subscriptions.first; link != NULL; link = link->next) {
        Subscription *other = subscription_at(link);
        bool live = other->state == ACTIVE || (other->state == ENDED && other->untaken > 0);
        if (!live || !thread_is_caller(other->thread)) {
            continue;
        }
        other->thread_has_ended = false; /* a new thread may have an old one's id */
        if (best == NULL || best->first == NULL ||
            (other->first != NULL && other->first->turn < best->first->turn)) {
            best = other;
        }
    }
    return best;
}

/* Callbacks that are due */

static void renew_grace(Subscription *subscription) {
    subscription->abandon_at = clock_ns() + GRACE_NS;
    signal_notify(&subscription->changed);
}

/* It is a failure of the stream, unless the program is dropping that stream's work. */
static void cancel(const Subscription *subscription, Callback *callback) {
    callback->outcome = CALLBACK_CANCELLED;
    if (callback->stream->state == STREAM_CLOSED || callback->stream->queue.dropping != DROP_NONE) {
        return;
    }
    char message[256];
    snprintf(message, sizeof message,
             "aclrtLaunchCallback: the callback never ran, since its thread (%" PRIu64 ") %s; keep "
             "that thread in aclrtProcessReport until its callbacks are done",
             subscription->thread,
             subscription->thread_has_ended
                 ? "has ended"
                 : "did not take it within 2 seconds of the subscription's end");
    queue_fail(&callback->stream->queue, ACL_ERROR_RT_THREAD_SUBSCRIBE, message);
}

void subscription_add_due(Subscription *subscription, Callback *callback) {
    if (subscription->state == ABANDONED || subscription->thread_has_ended) {
        subscription->untaken--;
        cancel(subscription, callback);
        return;
    }
    if (subscription->first == NULL) {
        subscription->first = callback;
        renew_grace(subscription);
    } else {
        subscription->last->next = callback;
    }
    subscription->last = callback;
    callback->turn = turns++;
    object_retain(&callback->object);
    signal_notify(&reports);
}

static Callback *take_due(Subscription *subscription) {
    Callback *callback = subscription->first;
    subscription->first = callback->next;
    subscription->untaken--;
    return callback;
}

static void set_hold(const Callback *callback, Hold hold) {
    const Subscription *subscription = callback->subscription;
    if (callback->holds_stream) {
        queue_set_hold(&callback->stream->queue, hold, subscription->thread);
    }
}

Callback *subscription_start_callback(Subscription *subscription) {
    Callback *callback = take_due(subscription);
    list_add(&subscription->running, &callback->link);
    set_hold(callback, HOLD_RUNNING);
    renew_grace(subscription);
    return callback;
}

void subscription_finish_callback(Callback *callback) {
    list_remove(&callback->subscription->running, &callback->link);
    set_hold(callback, HOLD_NONE);
    callback->outcome = CALLBACK_DONE;
    renew_grace(callback->subscription);
    object_release(&callback->object);
}

/* The caller holds a reference. */
static void cancel_due(Subscription *subscription) {
    while (subscription->first != NULL) {
        Callback *callback = take_due(subscription);
        cancel(subscription, callback);
        object_release(&callback->object);
    }
    signal_notify(&subscription->changed);
    signal_notify(&reports);
}

static void abandon(Subscription *subscription) {
    subscription->state = ABANDONED;
    cancel_due(subscription);
}

void subscription_await_thread(Subscription *subscription) {
    bool timed = subscription->state == ENDED && subscription->first != NULL;
    if (!signal_wait(&subscription->changed, timed ? subscription->abandon_at : NEVER,
                     SPIN_FIRST)) {
        abandon(subscription);
    }
}

/* Threads that end. Their subscriptions stay, since programs unsubscribe a thread after joining it.
 */

static void note_callers_end(void *unused) {
    (void)unused;
    LOCK_RUNTIME();
    for (Link *link = subscriptions.first; link != NULL;) {
        Subscription *subscription = subscription_at(link);
        object_retain(&subscription->object);
        if (thread_is_caller(subscription->thread)) {
            subscription->thread_has_ended = true;
            cancel_due(subscription);
            while (subscription->running.first != NULL) { /* it ended inside them */
                subscription_finish_callback(
                    CONTAINER_OF(subscription->running.first, Callback, link));
            }
        }
        link = link->next;
        object_release(&subscription->object);
    }
}

static void watch_for_callers_end(void) {
    static pthread_key_t key;
    static bool has_key;
    has_key = has_key || pthread_key_create(&key, note_callers_end) == 0;
    if (has_key) {
        pthread_setspecific(key, &key);
    }
}

/* Subscribing */

Status subscription_begin(uint64_t thread, aclrtStream handle) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find(handle, &stream));
    Subscription *subscription = find_subscription(stream, true);
    if (subscription != NULL) {
        return FAIL(ACL_ERROR_RT_STREAM_SUBSCRIBE,
                    "stream (%p) already has thread %" PRIu64 "; call aclrtUnSubscribeReport first",
                    handle, subscription->thread);
    }
    subscription = alloc_zeroed(1, sizeof *subscription);
    if (subscription == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&subscription->object, free_subscription); /* held while it is ACTIVE */
    subscription->thread = thread;
    subscription->stream = stream;
    list_add(&subscriptions, &subscription->link);
    if (thread_is_caller(thread)) {
        watch_for_callers_end();
    }
    signal_notify(&reports);
    return ACL_SUCCESS;
}

static void end(Subscription *subscription) {
    subscription->state = ENDED;
    renew_grace(subscription);
    signal_notify(&reports);
    object_release(&subscription->object);
}

Status subscription_find(aclrtStream handle, Subscription **subscription) {
    for (Link *link = subscriptions.first; link != NULL; link = link->next) {
        *subscription = subscription_at(link);
        if ((*subscription)->state == ACTIVE && (*subscription)->stream->handle == handle) {
            return ACL_SUCCESS;
        }
    }
    return FAIL(ACL_ERROR_RT_STREAM_NO_CB_REG,
                "stream (%p) has no subscribed thread; call aclrtSubscribeReport first", handle);
}

Status subscription_end(uint64_t thread, aclrtStream handle) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    Subscription *subscription = NULL;
    TRY(stream_find(handle, &stream));
    TRY(subscription_find(stream->handle, &subscription));
    if (subscription->thread != thread) {
        return FAIL(ACL_ERROR_RT_THREAD_SUBSCRIBE,
                    "threadId is %" PRIu64 "; pass %" PRIu64 ", which is subscribed to the stream",
                    thread, subscription->thread);
    }
    end(subscription);
    return ACL_SUCCESS;
}

void subscriptions_begin_closing(Stream *stream) {
    Subscription *active = find_subscription(stream, true);
    if (active != NULL) {
        end(active);
    }
    for (Link *link = subscriptions.first; link != NULL && stream->queue.dropping != DROP_NONE;) {
        Subscription *subscription = subscription_at(link);
        object_retain(&subscription->object);
        if (subscription->stream == stream) {
            abandon(subscription);
        }
        signal_notify(&subscription->changed); /* a replay on this stream may be waiting there */
        link = link->next;
        object_release(&subscription->object);
    }
}

void subscriptions_finish_closing(Stream *stream) {
    for (Subscription *subscription; (subscription = find_subscription(stream, false)) != NULL;) {
        object_retain(&subscription->object);
        while (subscription->first != NULL) {
            subscription_await_thread(subscription);
        }
        subscription->stream = NULL;
        object_release(&subscription->object);
    }
}
