#include "runtime/callback.h"

#include "base/alloc.h"
#include "base/thread.h"
#include "base/util.h"
#include "tools/trace.h"

#include <inttypes.h>

enum {
    /* How long a thread has to take a callback once its subscription has ended. */
    GRACE_NS = 2000 * 1000 * 1000,
    /* Programs start their thread before they subscribe it, and it loops on the refusal. */
    AWAIT_SUBSCRIPTION_NS = 100 * 1000 * 1000,
};

/* Subscriptions and callbacks are retained and released under the runtime's lock. */

typedef struct Callback Callback;

/* It outlives its end for as long as callbacks launched under it do. */
typedef struct Subscription {
    Object object;
    Link link;
    uint64_t thread;
    Stream *stream; /* null once that is closed */
    enum { ACTIVE, ENDED, ABANDONED } state;
    Deadline abandon_at;    /* counts only while it is ENDED and a callback is due */
    int untaken;            /* callbacks launched, and neither taken nor cancelled */
    Callback *first, *last; /* those that are due */
    Signal changed;
} Subscription;

struct Callback {
    Object object;
    Task task;
    Subscription *subscription;
    aclrtCallback function;
    void *data;
    uint64_t turn; /* orders the due callbacks of a thread's several streams */
    bool over;
    Moment *launched; /* for the checker */
    Callback *next;
};

static List subscriptions;
static Signal reports; /* wakes the threads in callback_process */
static uint64_t turns;

static Subscription *subscription_at(Link *link) {
    return CONTAINER_OF(link, Subscription, link);
}

static void free_subscription(Object *object) {
    list_remove(&subscriptions, &((Subscription *)object)->link);
    alloc_free(object);
}

static void free_callback(Object *object) {
    if (checking) {
        check_release(((Callback *)object)->launched);
    }
    object_release(&((Callback *)object)->subscription->object);
    alloc_free(object);
}

static Subscription *find_subscription(const Stream *stream, bool active_only) {
    for (Link *link = subscriptions.first; link != NULL; link = link->next) {
        Subscription *subscription = subscription_at(link);
        if (subscription->stream == stream && (!active_only || subscription->state == ACTIVE)) {
            return subscription;
        }
    }
    return NULL;
}

static void renew_grace(Subscription *subscription) {
    subscription->abandon_at = clock_ns() + GRACE_NS;
    signal_notify(&subscription->changed);
}

/* Gives the list's reference. */
static Callback *take_due(Subscription *subscription) {
    Callback *callback = subscription->first;
    subscription->first = callback->next;
    subscription->untaken--;
    return callback;
}

/* Cancels the callbacks that are due, and those to come. The caller holds a reference. */
static void abandon(Subscription *subscription) {
    subscription->state = ABANDONED;
    while (subscription->first != NULL) {
        Callback *callback = take_due(subscription);
        callback->over = true;
        object_release(&callback->object);
    }
    signal_notify(&subscription->changed);
    signal_notify(&reports);
}

static void await_thread(Subscription *subscription) {
    bool timed = subscription->state == ENDED && subscription->first != NULL;
    if (!signal_wait(&subscription->changed, timed ? subscription->abandon_at : NEVER,
                     SPIN_FIRST)) {
        abandon(subscription);
    }
}

/* Subscribing */

Status callback_subscribe(uint64_t thread, aclrtStream handle) {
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
    signal_notify(&reports);
    return ACL_SUCCESS;
}

static void end(Subscription *subscription) {
    subscription->state = ENDED;
    renew_grace(subscription);
    signal_notify(&reports);
    object_release(&subscription->object);
}

static Status find_subscribed(const Stream *stream, Subscription **subscription) {
    *subscription = find_subscription(stream, true);
    if (*subscription == NULL) {
        return FAIL(ACL_ERROR_RT_STREAM_NO_CB_REG,
                    "stream (%p) has no subscribed thread; call aclrtSubscribeReport first",
                    stream->handle);
    }
    return ACL_SUCCESS;
}

Status callback_unsubscribe(uint64_t thread, aclrtStream handle) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    Subscription *subscription = NULL;
    TRY(stream_find(handle, &stream));
    TRY(find_subscribed(stream, &subscription));
    if (subscription->thread != thread) {
        return FAIL(ACL_ERROR_RT_THREAD_SUBSCRIBE,
                    "threadId is %" PRIu64 "; pass %" PRIu64 ", which is subscribed to the stream",
                    thread, subscription->thread);
    }
    end(subscription);
    return ACL_SUCCESS;
}

void callbacks_begin_closing(Stream *stream) {
    Subscription *active = find_subscription(stream, true);
    if (active != NULL) {
        end(active);
    }
    for (Link *link = subscriptions.first; link != NULL && stream->queue.dropping;) {
        Subscription *subscription = subscription_at(link);
        object_retain(&subscription->object);
        if (subscription->stream == stream) {
            abandon(subscription);
        }
        link = link->next;
        object_release(&subscription->object);
    }
}

void callbacks_finish_closing(Stream *stream) {
    for (Subscription *subscription; (subscription = find_subscription(stream, false)) != NULL;) {
        object_retain(&subscription->object);
        while (subscription->first != NULL) {
            await_thread(subscription);
        }
        subscription->stream = NULL;
        object_release(&subscription->object);
    }
}

/* The stream's side */

static Status make_due(Task *task) {
    Callback *callback = CONTAINER_OF(task, Callback, task);
    Subscription *subscription = callback->subscription;
    LOCK_RUNTIME();
    if (subscription->state == ABANDONED) {
        subscription->untaken--;
        return ACL_SUCCESS;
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
    if (task->may_block) {
        Queue *queue = &subscription->stream->queue;
        queue_set_hold(queue, HOLD_DUE, subscription->thread);
        while (!callback->over && !queue->dropping) {
            await_thread(subscription);
        }
        queue_set_hold(queue, HOLD_NONE, 0);
    }
    return ACL_SUCCESS;
}

static void release_callback(Task *task) {
    LOCK_RUNTIME();
    object_release(&CONTAINER_OF(task, Callback, task)->object);
}

Status callback_launch(aclrtCallback function, void *data, bool blocks, aclrtStream handle) {
    TRACE_CALL();
    LOCK_RUNTIME();
    Stream *stream = NULL;
    Subscription *subscription = NULL;
    TRY(stream_find_own(handle, &stream));
    TRY(stream_require_not_capturing(stream));
    TRY(find_subscribed(stream, &subscription));
    if (subscription->untaken >= MAX_QUEUED_TASKS) {
        return FAIL(ACL_ERROR_RT_STREAM_TASK_FULL,
                    "stream already has %d callbacks waiting; run them with aclrtProcessReport",
                    MAX_QUEUED_TASKS);
    }
    Callback *callback = alloc_bytes(sizeof *callback);
    if (callback == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *callback = (Callback){
        .task = {.run = make_due,
                 .dispose = release_callback,
                 .call = current_call(),
                 .may_block = blocks,
                 .orders_only = true},
        .subscription = subscription,
        .function = function,
        .data = data,
        .launched = checking ? check_mark(stream->timeline) : NULL,
    };
    object_init(&callback->object, free_callback);
    object_retain(&subscription->object);
    subscription->untaken++;
    Status status = stream_push(stream, &callback->task);
    if (status != ACL_SUCCESS) {
        subscription->untaken--;
        object_release(&callback->object);
    }
    return status;
}

/* The subscribed thread's side */

static void set_hold(const Callback *callback, Hold hold) {
    const Subscription *subscription = callback->subscription;
    if (callback->task.may_block && subscription->state != ABANDONED) {
        queue_set_hold(&subscription->stream->queue, hold, subscription->thread);
    }
}

static void run_due(Subscription *subscription) {
    Callback *callback = take_due(subscription);
    set_hold(callback, HOLD_RUNNING);
    renew_grace(subscription);
    runtime_unlock();
    if (checking) {
        check_callback_begins(callback->launched, callback->task.may_block);
    }
    callback->function(callback->data);
    if (checking) {
        check_callback_ends();
    }
    runtime_lock();
    set_hold(callback, HOLD_NONE);
    callback->over = true;
    renew_grace(subscription);
    object_release(&callback->object);
}

/* This thread's subscription whose callback has been due longest, or else any that may yet have
 * one. */
static Subscription *next_for_caller(void) {
    Subscription *best = NULL;
    for (Link *link = subscriptions.first; link != NULL; link = link->next) {
        Subscription *other = subscription_at(link);
        bool live = other->state == ACTIVE || (other->state == ENDED && other->untaken > 0);
        if (live && thread_is_caller(other->thread) &&
            (best == NULL || best->first == NULL ||
             (other->first != NULL && other->first->turn < best->first->turn))) {
            best = other;
        }
    }
    return best;
}

Status callback_process(Deadline deadline) {
    TRACE_CALL();
    Deadline subscribe_by = min_i64(deadline, clock_ns() + AWAIT_SUBSCRIPTION_NS);
    LOCK_RUNTIME();
    for (;;) {
        Subscription *subscription = next_for_caller();
        if (subscription == NULL) {
            if (!signal_wait(&reports, subscribe_by, SLEEP_AT_ONCE)) {
                return FAIL(ACL_ERROR_RT_THREAD_SUBSCRIBE,
                            "this thread is subscribed to no stream; pass its pthread_self() to "
                            "aclrtSubscribeReport");
            }
        } else if (subscription->first != NULL) {
            run_due(subscription);
            return ACL_SUCCESS;
        } else if (!signal_wait(&reports, deadline, SLEEP_AT_ONCE)) {
            return FAIL(ACL_ERROR_RT_REPORT_TIMEOUT, "no callback came in time; call again");
        }
    }
}
