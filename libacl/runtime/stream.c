#include "runtime/stream.h"

#include "base/alloc.h"
#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/interrupt.h"
#include "runtime/subscription.h"
#include "settings/settings.h"
#include "tools/delay.h"
#include "tools/trace.h"

/* A stream stays listed until its last reference goes, so a walk that holds one may wait. */
static List streams;
static int created_streams[MAX_DEVICES];
static uint32_t streams_ever;

static Stream *stream_at(Link *link) {
    return link != NULL ? CONTAINER_OF(link, Stream, link) : NULL;
}

static Stream *retained(Link *link) {
    Stream *stream = stream_at(link);
    if (stream != NULL) {
        object_retain(&stream->object);
    }
    return stream;
}

Stream *streams_first(void) {
    return retained(streams.first);
}

/* Moves a walk's reference on to the next stream. */
Stream *streams_next(Stream *stream) {
    Stream *next = retained(stream->link.next);
    object_release(&stream->object);
    return next;
}

static void free_stream(Object *object) {
    Stream *stream = (Stream *)object;
    failures_clear(&stream->queue.failures);
    queue_resume(&stream->queue);
    list_remove(&streams, &stream->link);
    alloc_free(object);
}

Status stream_open(aclrtContext context, int device, bool is_default, Stream **stream) {
    if (!is_default && created_streams[device] == MAX_STREAMS) {
        return FAIL(ACL_ERROR_RT_NO_STREAM_RESOURCE,
                    "device %d already has %d streams, which is the limit; destroy or reuse some",
                    device, MAX_STREAMS);
    }
    Stream *made = alloc_zeroed(1, sizeof *made);
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&made->object, free_stream);
    list_add(&streams, &made->link);
    made->context = context;
    made->device = device;
    made->id = (int32_t)(streams_ever++ % INT32_MAX);
    made->is_default = is_default;
    made->queue.track = (Track){.device = device, .stream_id = made->id};
    TRY(handle_publish(&made->object, HANDLE_STREAM, &made->handle));
    created_streams[device] += !is_default;
    made->timeline = checking ? check_stream_opened(made->id) : NULL;
    *stream = made;
    return ACL_SUCCESS;
}

Status stream_create(aclrtStream *handle) {
    LOCK_RUNTIME();
    Context *context = NULL;
    Stream *stream = NULL;
    TRY(runtime_require_running());
    TRY(context_current_open(&context));
    TRY(stream_open(context->handle, context->device, false, &stream));
    *handle = stream->handle;
    return ACL_SUCCESS;
}

Status stream_find(aclrtStream handle, Stream **stream) {
    if (handle == NULL) {
        Context *context = NULL;
        TRY(context_current_open(&context));
        *stream = context->default_stream;
        return ACL_SUCCESS;
    }
    Object *object = NULL;
    TRY(runtime_find(handle, HANDLE_STREAM, "stream", &object));
    *stream = (Stream *)object;
    return ACL_SUCCESS;
}

Status stream_find_own(aclrtStream handle, Stream **stream) {
    TRY(stream_find(handle, stream));
    if ((*stream)->context == context_chosen()) {
        return ACL_SUCCESS;
    }
    Context *context = NULL;
    TRY(context_current(&context));
    return FAIL(ACL_ERROR_RT_STREAM_CONTEXT,
                "stream (%p) belongs to context %p on device %d, but this thread's context is %p "
                "on device %d; switch with aclrtSetDevice or aclrtSetCurrentContext",
                handle, (*stream)->context, (*stream)->device, context->handle, context->device);
}

Status stream_require_not_capturing(const Stream *stream) {
    if (stream->capture != NULL) {
        return FAIL(ACL_ERROR_RT_STREAM_CAPTURING,
                    "stream (%p) is capturing a graph, which this call cannot be part of; make it "
                    "before the capture, or after aclmdlRICaptureEnd",
                    stream->handle);
    }
    return ACL_SUCCESS;
}

Status stream_push(Stream *stream, Task *task) {
    TRY(queue_push(&stream->queue, task));
    if (queue_is_long(&stream->queue)) {
        object_retain(&stream->object);
        queue_throttle(&stream->queue);
        object_release(&stream->object);
    }
    return ACL_SUCCESS;
}

Status stream_submit(aclrtStream handle, Task *task) {
    TRACE_CALL();
    TRY(runtime_require_up());
    task->orders_only = false;
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    if (stream->capture != NULL) {
        return capture_task(stream, task);
    }
    if (task->accesses != NULL) {
        check_queued(stream->timeline, task->accesses);
    }
    return stream_push(stream, task);
}

Status stream_run_if_idle(aclrtStream handle, Task *task, bool *ran) {
    task->orders_only = false;
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    *ran = queue_is_idle(&stream->queue) && stream->capture == NULL && !delaying_streams;
    if (*ran) {
        TRACE_CALL();
        if (task->accesses != NULL) {
            check_queued(stream->timeline, task->accesses);
        }
        queue_run_now(&stream->queue, task);
    }
    return ACL_SUCCESS;
}

static Status wait_for_queued_work(Stream *stream, Deadline deadline) {
    Moment *moment = checking ? check_mark(stream->timeline) : NULL;
    Status status = queue_wait(&stream->queue, stream->queue.submitted, deadline,
                               ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    if (checking) {
        check_host_knows(status == ACL_SUCCESS ? moment : NULL);
        check_release(moment);
    }
    return status;
}

bool stream_query(Stream *stream) {
    bool is_idle = queue_is_idle(&stream->queue);
    if (is_idle && checking) {
        wait_for_queued_work(stream, NEVER);
    }
    return is_idle;
}

Status stream_synchronize(aclrtStream handle, Deadline deadline) {
    TRACE_CALL();
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find(handle, &stream));
    TRY(stream_require_not_capturing(stream));
    if (stream_query(stream)) {
        return queue_take_failures(&stream->queue);
    }
    object_retain(&stream->object);
    Status status = wait_for_queued_work(stream, deadline);
    if (status == ACL_SUCCESS) {
        status = queue_take_failures(&stream->queue);
    }
    object_release(&stream->object);
    return status;
}

static Status report_and_clear(Failures *found, int device) {
    Status status = failures_report(found, device);
    failures_clear(found);
    return status;
}

static Status wait_for_devices(uint64_t devices, Deadline deadline) {
    Status status = ACL_SUCCESS;
    FOR_EACH_STREAM(stream) {
        if (status == ACL_SUCCESS && (devices >> stream->device & 1) != 0) {
            status = wait_for_queued_work(stream, deadline);
        }
    }
    return status;
}

Status stream_synchronize_device(Deadline deadline) {
    TRACE_CALL();
    TRY(capture_allow_blocking(ACL_ERROR_RT_STREAM_CAPTURING));
    LOCK_RUNTIME();
    Context *context = NULL;
    TRY(context_current(&context));
    int device = context->device;
    TRY(wait_for_devices((uint64_t)1 << device, deadline));
    Failures found = {0};
    for (Link *link = streams.first; link != NULL; link = link->next) {
        Stream *stream = stream_at(link);
        if (stream->device == device && stream->state == STREAM_OPEN) {
            failures_merge(&found, &stream->queue.failures, (uint64_t)1 << device);
            failures_clear(&stream->queue.failures);
        }
    }
    return report_and_clear(&found, device);
}

Status stream_submit_among(aclrtStream handle, Task *task, uint64_t peers) {
    Stream *stream = NULL;
    {
        LOCK_RUNTIME();
        TRY(stream_find_own(handle, &stream));
        if (stream->capture == NULL) {
            TRY(wait_for_devices(peers, NEVER));
        }
    }
    TRY(stream_submit(handle, task));
    /* The task is the stream's now, so nothing may fail or cut the wait short. */
    LOCK_RUNTIME();
    if (stream_find(handle, &stream) == ACL_SUCCESS && stream->capture == NULL) {
        Interrupter interrupter = interrupter_suspend();
        object_retain(&stream->object);
        wait_for_queued_work(stream, NEVER);
        object_release(&stream->object);
        interrupter_resume(&interrupter);
    }
    return ACL_SUCCESS;
}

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
        queue_drop_work(&stream->queue, DROP_ON_INTERRUPT);
        subscriptions_begin_closing(stream);
    }
    queue_close(&stream->queue);
    subscriptions_finish_closing(stream);
    if (stream->state == STREAM_CLOSING) {
        stream->state = STREAM_CLOSED;
        gather_untold(&stream->queue, found);
        if (checking) {
            check_stream_closed(stream->timeline);
            stream->timeline = NULL;
        }
        created_streams[stream->device] -= !stream->is_default;
        object_release(&stream->object);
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
        queue_drop_work(&stream->queue, DROP_BY_FORCE);
    } else {
        TRY(queue_require_outside_callback(&stream->queue));
    }
    object_retain(&stream->object);
    begin_closing(stream);
    Failures found = {0};
    finish_closing(stream, &found);
    Status status = report_and_clear(&found, stream->device);
    object_release(&stream->object);
    return status;
}

static bool belongs_to(const Stream *stream, aclrtContext context) {
    return context == NULL || stream->context == context;
}

Status streams_require_outside_callback(aclrtContext context) {
    for (Link *link = streams.first; link != NULL; link = link->next) {
        if (belongs_to(stream_at(link), context)) {
            TRY(queue_require_outside_callback(&stream_at(link)->queue));
        }
    }
    return ACL_SUCCESS;
}

Status streams_close(aclrtContext context) {
    /* All begin before any is waited for: one may wait on an event behind another's callback. */
    for (Link *link = streams.first; link != NULL; link = link->next) {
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
    return report_and_clear(&found, device);
}
