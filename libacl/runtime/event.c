#include "runtime/event.h"

#include "base/alloc.h"
#include "base/thread.h"
#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/event_state.h"
#include "runtime/external_event.h"
#include "runtime/notes.h"
#include "runtime/shared_event.h"
#include "tools/trace.h"

/* A queued wait or reset. It concerns the mark that the event had at the call. */
typedef struct EventTask {
    Task task;
    Event *event;
    Mark *mark;
    Stream *stream;
} EventTask;

static List events;

/* Either may be null. */
static void release_record(Mark *mark, Moment *moment) {
    if (mark != NULL) {
        object_release(&mark->object);
    }
    if (moment != NULL) {
        check_release(moment);
    }
}

static void release_shared(SharedEvent *shared) {
    if (shared != NULL) {
        object_release(&shared->object);
    }
}

Status event_require_unshared(const Event *event, const char *argument, const char *action) {
    if (event->shared != NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "%s (%p) is shared between processes, so it cannot be %s; use another event",
                    argument, event->handle, action);
    }
    return ACL_SUCCESS;
}

static void free_event(Object *object) {
    release_record(((Event *)object)->mark, ((Event *)object)->moment);
    release_shared(((Event *)object)->shared);
    external_end(&((Event *)object)->external);
    alloc_free(object);
}

static Status find_event(aclrtEvent handle, const char *argument, Event **event) {
    Object *object = NULL;
    TRY(runtime_find(handle, HANDLE_EVENT, argument, &object));
    *event = (Event *)object;
    return ACL_SUCCESS;
}

Status event_find_uncaptured(aclrtEvent handle, const char *argument, Event **event) {
    TRY(find_event(handle, argument, event));
    TRY(external_require_outside_graph(&(*event)->external, argument, handle));
    if (capture_is_open((*event)->captured)) {
        return FAIL(ACL_ERROR_RT_STREAM_CAPTURING,
                    "%s (%p) was recorded in a capture, where it only orders streams; record it "
                    "outside the capture",
                    argument, handle);
    }
    return ACL_SUCCESS;
}

static Status create(EventKind kind, SharedEvent *shared, aclrtEvent *handle) {
    Context *context = NULL;
    TRY(context_current_open(&context));
    Event *event = alloc_zeroed(1, sizeof *event);
    if (event == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&event->object, free_event);
    event->kind = kind;
    if (kind == EVENT_EXTERNAL && external_start(&event->external) != ACL_SUCCESS) {
        alloc_free(event);
        return OUT_OF_HOST_MEMORY();
    }
    TRY(handle_publish(&event->object, HANDLE_EVENT, &event->handle));
    list_add(&events, &event->link);
    event->shared = shared;
    *handle = event->handle;
    return ACL_SUCCESS;
}

Status event_create(EventKind kind, aclrtEvent *handle) {
    LOCK_RUNTIME();
    return create(kind, NULL, handle);
}

static void withdraw(Event *event) {
    if (event->shared != NULL) {
        offers_withdraw_of(event->shared);
    }
    list_remove(&events, &event->link);
    handle_destroy(event->handle, HANDLE_EVENT, "event");
}

Status event_destroy(aclrtEvent handle) {
    LOCK_RUNTIME();
    Event *event = NULL;
    TRY(find_event(handle, "event", &event));
    withdraw(event);
    return ACL_SUCCESS;
}

void events_destroy_all(void) {
    while (events.first != NULL) {
        withdraw(CONTAINER_OF(events.first, Event, link));
    }
}

/* Records */

static void free_mark(Object *object) {
    failures_clear(&((Mark *)object)->failures);
    object_release(&((Mark *)object)->stream->object);
    release_shared(((Mark *)object)->shared);
    alloc_free(object);
}

static Status stamp_mark(Task *task) {
    CONTAINER_OF(task, Mark, task)->time = clock_ns();
    return ACL_SUCCESS;
}

/* Takes the stream's failures here, where it needs the lock anyway. */
static void release_mark(Task *task) {
    LOCK_RUNTIME();
    Mark *mark = CONTAINER_OF(task, Mark, task);
    failures_merge(&mark->failures, &mark->stream->queue.failures, 0);
    mark->is_reached = true;
    if (mark->shared != NULL) {
        shared_event_complete(mark->shared, mark->record, &mark->failures);
    }
    object_release(&mark->object);
}

/* Shows other processes a shared event's mark, unless that has been done. */
static Status publish_mark(const Event *event) {
    Mark *mark = event->mark;
    if (event->shared == NULL || mark == NULL || mark->shared != NULL) {
        return ACL_SUCCESS;
    }
    TRY(shared_event_publish(event->shared, mark->stream, &mark->record));
    mark->shared = event->shared;
    object_retain(&mark->shared->object);
    if (mark->is_reached) {
        shared_event_complete(mark->shared, mark->record, &mark->failures);
    }
    return ACL_SUCCESS;
}

static Status queue_mark(Event *event, Stream *stream) {
    event->captured = (CapturedRecord){0};
    Mark *mark = alloc_bytes(sizeof *mark);
    if (mark == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *mark = (Mark){
        .task = {.run = stamp_mark,
                 .dispose = release_mark,
                 .call = current_call(),
                 .orders_only = true},
        .stream = stream,
        .ticket = stream->queue.submitted + 1,
    };
    object_init(&mark->object, free_mark); /* the task's reference */
    object_retain(&mark->object);          /* the event's */
    object_retain(&stream->object);
    /* The push may give up the lock, and a record that is made meanwhile is the later one. */
    Mark *earlier_mark = event->mark;
    Moment *earlier_moment = event->moment;
    event->mark = mark;
    event->moment = stream_mark(stream);
    if (checking) {
        check_event_recorded();
    }
    if (checking && event->kind == EVENT_SHAREABLE) {
        check_release(stream->last_shareable);
        stream->last_shareable = check_retain(event->moment);
    }
    Status status = stream_push(stream, &mark->task);
    if (status == ACL_SUCCESS) {
        release_record(earlier_mark, earlier_moment);
    } else {
        release_record(mark, event->moment);
        object_release(&mark->object);
        event->mark = earlier_mark;
        event->moment = earlier_moment;
    }
    return status;
}

/* Outside a capture, an external event's record or reset is first made as for a plain event, which
 * answers the host's questions and does no harm if it is repeated. That may give up the lock, so
 * this looks again. */
static Status set_gate(aclrtEvent handle, aclrtStream stream_handle, ExternalCall what) {
    Event *event = NULL;
    Stream *stream = NULL;
    TRY(find_event(handle, "event", &event));
    TRY(stream_find_own(stream_handle, &stream));
    return external_submit(&event->external, stream, what);
}

Status event_record(aclrtEvent handle, aclrtStream stream_handle) {
    TRACE_CALL();
    LOCK_RUNTIME();
    Event *event = NULL;
    Stream *stream = NULL;
    TRY(find_event(handle, "event", &event));
    TRY(stream_find_own(stream_handle, &stream));
    if (event->kind == EVENT_EXTERNAL) {
        TRY(stream->capture != NULL ? ACL_SUCCESS : queue_mark(event, stream));
        return set_gate(handle, stream_handle, EXTERNAL_RECORD);
    }
    if (stream->capture != NULL) {
        TRY(event_require_unshared(event, "event", "recorded in a capture"));
        return capture_record(stream, &event->captured);
    }
    stream->records++;
    if (event->kind != EVENT_SHAREABLE) {
        return queue_mark(event, stream);
    }
    object_retain(&event->object);
    Status status = queue_mark(event, stream);
    if (status == ACL_SUCCESS) {
        status = publish_mark(event);
    }
    object_release(&event->object);
    return status;
}

/* Waits and resets */

static void free_event_task(EventTask *task) {
    task->event->queued_waits -= task->task.may_block;
    object_release(&task->mark->object);
    object_release(&task->event->object);
    alloc_free(task);
}

static void dispose_event_task(Task *task) {
    LOCK_RUNTIME();
    free_event_task((EventTask *)task);
}

static Status run_wait(Task *task) {
    EventTask *wait = (EventTask *)task;
    LOCK_RUNTIME();
    queue_wait_as_task(&wait->stream->queue, &wait->mark->stream->queue, wait->mark->ticket);
    failures_merge(&wait->stream->queue.failures, &wait->mark->failures, 0);
    if (tracing && mark_is_complete(wait->mark)) {
        trace_arrow(&wait->mark->stream->queue.track, wait->mark->time, &wait->stream->queue.track);
    }
    return ACL_SUCCESS;
}

/* A record made after the call to reset is not undone by it. */
static Status run_reset(Task *task) {
    EventTask *reset = (EventTask *)task;
    LOCK_RUNTIME();
    if (reset->event->mark == reset->mark) {
        release_record(reset->mark, NULL);
        reset->event->mark = NULL;
    }
    return ACL_SUCCESS;
}

static Status queue_plain_task(Event *event, Stream *stream, bool is_wait) {
    if (is_wait && capture_is_open(event->captured)) {
        return capture_wait(stream, event->captured);
    }
    SharedRecord foreign = foreign_record(event);
    if (is_wait && foreign != 0) {
        return shared_event_queue_wait(event->shared, foreign, stream);
    }
    if (!is_wait) {
        TRY(event_require_unshared(event, "event", "reset"));
        event->captured = (CapturedRecord){0};
        if (stream->capture != NULL) {
            return ACL_SUCCESS;
        }
        release_record(NULL, event->moment);
        event->moment = NULL;
    }
    Mark *mark = event->mark;
    if (mark == NULL || (is_wait && mark->stream == stream)) {
        return ACL_SUCCESS;
    }
    bool may_block = is_wait && !mark_is_complete(mark);
    /* A trace shows even a wait that is already over. */
    if (is_wait && !may_block && mark->failures.count == 0 && !tracing) {
        return note_wait(stream, mark->stream, mark->ticket, event->moment);
    }
    EventTask *task = alloc_bytes(sizeof *task);
    if (task == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *task = (EventTask){
        .task = {.run = is_wait ? run_wait : run_reset,
                 .dispose = dispose_event_task,
                 .call = current_call(),
                 .may_block = may_block,
                 .orders_only = true},
        .event = event,
        .mark = mark,
        .stream = stream,
    };
    object_retain(&event->object);
    object_retain(&mark->object);
    event->queued_waits += may_block;
    if (may_block && mark->stream->queue.promised < mark->ticket) {
        mark->stream->queue.promised = mark->ticket;
    }
    Status status =
        is_wait ? note_wait(stream, mark->stream, mark->ticket, event->moment) : ACL_SUCCESS;
    status = status == ACL_SUCCESS ? stream_push(stream, &task->task) : status;
    if (status != ACL_SUCCESS) {
        free_event_task(task);
    }
    return status;
}

static Status queue_event_task(aclrtEvent handle, aclrtStream stream_handle, bool is_wait) {
    TRACE_CALL();
    LOCK_RUNTIME();
    Event *event = NULL;
    Stream *stream = NULL;
    TRY(find_event(handle, "event", &event));
    TRY(stream_find_own(stream_handle, &stream));
    if (event->kind != EVENT_EXTERNAL) {
        return queue_plain_task(event, stream, is_wait);
    }
    if (is_wait) {
        return external_submit(&event->external, stream, EXTERNAL_WAIT);
    }
    TRY(queue_plain_task(event, stream, false));
    return set_gate(handle, stream_handle, EXTERNAL_RESET);
}

Status event_queue_wait(aclrtEvent handle, aclrtStream stream_handle) {
    return queue_event_task(handle, stream_handle, true);
}

Status event_reset(aclrtEvent handle, aclrtStream stream_handle) {
    return queue_event_task(handle, stream_handle, false);
}

/* Between processes */

Status event_export(aclrtEvent handle, Token *token) {
    LOCK_RUNTIME();
    Event *event = NULL;
    TRY(event_find_uncaptured(handle, "event", &event));
    if (event->kind != EVENT_SHAREABLE) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "event (%p) cannot be shared; create it with the flag ACL_EVENT_IPC", handle);
    }
    TRY(event->shared == NULL ? shared_event_create(&event->shared) : ACL_SUCCESS);
    *token = event->shared->token;
    return publish_mark(event);
}

Status event_import(Token token, const char *named, aclrtEvent *handle) {
    SharedEvent *shared = NULL;
    TRY(shared_event_open(token, named, &shared));
    LOCK_RUNTIME();
    Status status = offers_start(); /* so that others can tell if it ends after a record */
    if (status == ACL_SUCCESS) {
        status = create(EVENT_SHAREABLE, shared, handle);
    }
    if (status != ACL_SUCCESS) {
        release_shared(shared);
    }
    return status;
}
