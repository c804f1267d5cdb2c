#include "runtime/callback.h"

#include "base/alloc.h"
#include "base/thread.h"
#include "base/util.h"
#include "runtime/context.h"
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
    object_release(&((Callback *)object)->subscription->object);
    alloc_free(object);
}

/* The stream's side */

static Status make_due(Task *task) {
    Callback *callback = CONTAINER_OF(task, Callback, task);
    Subscription *subscription = callback->subscription;
    LOCK_RUNTIME();
    Queue *queue = &subscription->stream->queue;
    failures_merge(&callback->failures, &queue->failures, ANY_DEVICE);
    subscription_add_due(subscription, callback);
    if (!task->may_block) {
        return ACL_SUCCESS;
    }
    queue_set_hold(queue, HOLD_DUE, subscription->thread);
    while (callback->outcome == CALLBACK_UNFINISHED && queue->dropping == DROP_NONE) {
        subscription_await_thread(subscription);
    }
    queue_set_hold(queue, HOLD_NONE, 0);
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
    TRY(subscription_find(stream, &subscription));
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
