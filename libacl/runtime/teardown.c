#include "runtime/teardown.h"

#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/subscription.h"
#include "runtime/task_group.h"
#include "tools/trace.h"

/* Streams */

/* Ends the handle's life, so that no more work can come. The table's reference stays with the
 * stream until it is closed. */
static void begin_closing(Stream *stream) {
    if (stream->state == STREAM_OPEN) {
        Object *object = NULL;
        handle_withdraw(stream->handle, HANDLE_STREAM, "stream", &object);
        stream->state = STREAM_CLOSING;
        subscriptions_begin_closing(stream);
        if (stream->capture != NULL) {
            capture_leave(stream);
        }
        draft_discard(stream);
    }
}

/* Adds the failures that would go with the stream, but not the drop that the program asked for. */
static void gather_untold(Queue *queue, Failures *found) {
    for (int i = 0; i < queue->failures.count; i++) {
        Failure *failure = queue->failures.items[i];
        if (failure->told == 0 && !(failure == queue->drop && queue->dropping == DROP_BY_FORCE)) {
            failures_add(found, failure);
        }
    }
}

/* The caller holds a reference. Another thread may be doing the same. */
static void finish_closing(Stream *stream, Failures *found) {
    if (!queue_drain(&stream->queue)) {
        stream_drop_work(stream, DROP_ON_INTERRUPT);
        subscriptions_begin_closing(stream);
    }
    queue_close(&stream->queue);
    subscriptions_finish_closing(stream);
    if (stream->state == STREAM_CLOSING) {
        gather_untold(&stream->queue, found);
        stream_mark_closed(stream);
    }
}

Status stream_destroy(aclrtStream handle, bool force) {
    TRACE_CALL();
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    if (stream->is_default) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "stream (%p) is a context's default stream, which goes with its context; "
                    "destroy only streams from aclrtCreateStream",
                    handle);
    }
    if (force) {
        TRY(queue_require_outside_task(&stream->queue));
        stream_drop_work(stream, DROP_BY_FORCE);
    } else {
        TRY(queue_require_outside_callback(&stream->queue));
    }
    object_retain(&stream->object);
    begin_closing(stream);
    Failures found = {0};
    finish_closing(stream, &found);
    Status status = failures_report_and_clear(&found, stream->device);
    object_release(&stream->object);
    return status;
}

static bool belongs_to(const Stream *stream, aclrtContext context) {
    return context == NULL || stream->context == context;
}

Status streams_require_outside_callback(aclrtContext context) {
    for (Link *link = streams_list()->first; link != NULL; link = link->next) {
        if (belongs_to(stream_at(link), context)) {
            TRY(queue_require_outside_callback(&stream_at(link)->queue));
        }
    }
    return ACL_SUCCESS;
}

/* They are closed even if it fails, with what nobody has been told of. */
static Status streams_close(aclrtContext context) {
    /* All begin before any is waited for: one may wait on an event behind another's callback. */
    for (Link *link = streams_list()->first; link != NULL; link = link->next) {
        if (belongs_to(stream_at(link), context)) {
            begin_closing(stream_at(link));
        }
    }
    Failures found = {0};
    int device = 0;
    FOR_EACH_STREAM(stream) {
        if (belongs_to(stream, context)) {
            finish_closing(stream, &found);
            device = stream->device;
        }
    }
    return failures_report_and_clear(&found, device);
}

/* Contexts */

/* The handle lasts until the work is done, since callbacks may use it. aclFinalize may be closing
 * the same context on another thread. */
static Status close_context(Context *context) {
    context_begin_closing(context);
    object_retain(&context->object);
    Status status = streams_close(context->handle);
    if (context->state == CONTEXT_CLOSING) {
        context_finish_closing(context);
    }
    object_release(&context->object);
    return status;
}

Status contexts_close_all(void) {
    for (Link *link = contexts_first(); link != NULL; link = link->next) {
        CONTAINER_OF(link, Context, link)->state = CONTEXT_CLOSING;
    }
    Status status = streams_close(NULL);
    while (contexts_first() != NULL) {
        close_context(CONTAINER_OF(contexts_first(), Context, link));
    }
    return status;
}

Status context_destroy(aclrtContext handle) {
    LOCK_RUNTIME();
    Object *object = NULL;
    TRY(runtime_find(handle, HANDLE_CONTEXT, "context", &object));
    Context *context = (Context *)object;
    if (context->is_default) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "context (%p) is the default context of device %d; call aclrtResetDevice",
                    handle, context->device);
    }
    if (context->state != CONTEXT_OPEN) {
        return FAIL(ACL_ERROR_RT_INVALID_HANDLE,
                    "context (%p) is already being destroyed; destroy it once", handle);
    }
    TRY(streams_require_outside_callback(handle));
    return close_context(context);
}

Status device_reset(int32_t device) {
    TRY(device_require(device, "deviceId"));
    LOCK_RUNTIME();
    Context *context = device_unset(device);
    if (context == NULL) {
        return ACL_SUCCESS;
    }
    TRY(streams_require_outside_callback(context->handle));
    return close_context(context);
}
