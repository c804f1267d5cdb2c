#include "runtime/callback.h"

#include "base/alloc.h"
#include "base/thread.h"
#include "base/util.h"
#include "runtime/interrupt.h"
#include "runtime/subscription.h"
#include "tools/trace.h"

/* Programs start their thread before they subscribe it, and it loops on the refusal. */
enum { AWAIT_SUBSCRIPTION_NS = 100 * 1000 * 1000 };

static void free_callback(Object *object) {
    if (checking) {
        check_release(((Callback *)object)->launched);
    }
    failures_clear(&((Callback *)object)->failures);
    if (((Callback *)object)->subscription != NULL) {
        object_release(&((Callback *)object)->subscription->object);
    }
    object_release(&((Callback *)object)->stream->object);
    alloc_free(object);
}

static void run(const Callback *callback) {
    if (checking) {
        check_callback_begins(callback->launched, callback->task.may_block);
    }
    Interrupter interrupter = interrupter_suspend();
    callback->function(callback->data);
    interrupter_resume(&interrupter);
    if (checking) {
        check_callback_ends();
    }
}

/* The stream's side */

static Status make_due(Task *task) {
    Callback *callback = CONTAINER_OF(task, Callback, task);
    Subscription *subscription = callback->subscription;
    LOCK_RUNTIME();
    Queue *queue = &callback->stream->queue;
    callback->has_come_due = true;
    failures_merge(&callback->failures, &queue->failures, ANY_DEVICE);
    subscription_add_due(subscription, callback);
    if (!task->may_block) {
        return ACL_SUCCESS;
    }
    callback->holds_stream = true;
    queue_set_hold(queue, HOLD_DUE, subscription->thread);
    while (callback->outcome == CALLBACK_UNFINISHED && queue->dropping == DROP_NONE) {
        subscription_await_thread(subscription);
    }
    callback->holds_stream = false;
    queue_set_hold(queue, HOLD_NONE, 0);
    return ACL_SUCCESS;
}

static Status run_here(Task *task) {
    run(CONTAINER_OF(task, Callback, task));
    return ACL_SUCCESS;
}

static void release(Callback *callback) {
    if (callback->subscription != NULL && !callback->has_come_due) {
        callback->subscription->untaken--;
        signal_notify(&reports);
    }
    object_release(&callback->object);
}

static void dispose_callback(Task *task) {
    LOCK_RUNTIME();
    release(CONTAINER_OF(task, Callback, task));
}

/* Gives null if it needs none. */
static Status find_subscription(const CallbackCall *call, Subscription **subscription) {
    *subscription = NULL;
    if (!call->needs_thread) {
        return ACL_SUCCESS;
    }
    TRY(subscription_find(call->subscribed, subscription));
    if ((*subscription)->untaken >= MAX_QUEUED_TASKS) {
        return FAIL(ACL_ERROR_RT_STREAM_TASK_FULL,
                    "stream already has %d callbacks waiting; run them with aclrtProcessReport",
                    MAX_QUEUED_TASKS);
    }
    return ACL_SUCCESS;
}

Status callback_require_thread(const CallbackCall *call) {
    Subscription *subscription = NULL;
    return find_subscription(call, &subscription);
}

Status callback_task_create(const CallbackCall *call, Stream *stream, Task **task) {
    Subscription *subscription = NULL;
    TRY(find_subscription(call, &subscription));
    Callback *callback = alloc_bytes(sizeof *callback);
    if (callback == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *callback = (Callback){
        .task = {.run = call->needs_thread ? make_due : run_here,
                 .dispose = dispose_callback,
                 .call = call->call,
                 .may_block = call->blocks,
                 .orders_only = call->needs_thread},
        .subscription = subscription,
        .stream = stream,
        .function = call->function,
        .data = call->data,
    };
    object_init(&callback->object, free_callback);
    object_retain(&stream->object);
    if (subscription != NULL) {
        object_retain(&subscription->object);
        subscription->untaken++;
    }
    if (checking) {
        check_callback_queued();
    }
    *task = &callback->task;
    return ACL_SUCCESS;
}

void callback_task_settle(Task *task, Timeline *timeline) {
    CONTAINER_OF(task, Callback, task)->launched = checking ? check_mark(timeline) : NULL;
}

Status callback_push(const CallbackCall *call, Stream *stream) {
    Task *task = NULL;
    TRY(callback_task_create(call, stream, &task));
    Callback *callback = CONTAINER_OF(task, Callback, task);
    callback->launched = stream_mark(stream);
    Status status = stream_push(stream, task);
    if (status != ACL_SUCCESS) {
        release(callback);
    }
    return status;
}

/* The subscribed thread's side */

static Status await_due(Deadline deadline, Callback **callback) {
    Deadline subscribe_by = min_i64(deadline, clock_ns() + AWAIT_SUBSCRIPTION_NS);
    LOCK_RUNTIME();
    for (;;) {
        Subscription *subscription = subscription_next_for_caller();
        if (subscription == NULL) {
            if (!signal_wait(&reports, subscribe_by, SLEEP_AT_ONCE)) {
                return FAIL(ACL_ERROR_RT_THREAD_SUBSCRIBE,
                            "this thread is subscribed to no stream; pass its pthread_self() to "
                            "aclrtSubscribeReport");
            }
        } else if (subscription->first != NULL) {
            *callback = subscription_start_callback(subscription);
            return ACL_SUCCESS;
        } else if (!signal_wait_interruptibly(&reports, deadline, SLEEP_AT_ONCE)) {
            return interrupter_has_fired()
                       ? INTERRUPTED(ACL_ERROR_RT_REPORT_TIMEOUT)
                       : FAIL(ACL_ERROR_RT_REPORT_TIMEOUT, "no callback came in time; call again");
        }
    }
}

Status callback_process(Deadline deadline) {
    TRACE_CALL();
    Callback *callback = NULL;
    TRY(await_due(deadline, &callback));
    run(callback);
    LOCK_RUNTIME();
    /* The loops that make this call often ignore its status, so it does not count as a report. */
    Status status = failures_describe(&callback->failures);
    subscription_finish_callback(callback);
    return status;
}
