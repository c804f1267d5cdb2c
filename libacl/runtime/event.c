#include "runtime/event.h"

#include "base/alloc.h"
#include "base/thread.h"
#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/external_event.h"
#include "runtime/notes.h"
#include "runtime/shared_event.h"
#include "runtime/waiter.h"
#include "tools/trace.h"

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

/* A queued wait or reset. It concerns the mark that the event had at the call. */
typedef struct EventTask {
    Task task;
    Event *event;
    Mark *mark;
    Stream *stream;
} EventTask;

static List events;

static bool mark_is_complete(const Mark *mark) {
    return mark->stream->queue.completed >= mark->ticket;
}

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

/* The present record if it is not the event's own mark, or else 0. */
static SharedRecord foreign_record(const Event *event) {
    SharedRecord latest = event->shared != NULL ? shared_event_latest(event->shared) : 0;
    return event->mark != NULL && event->mark->record == latest ? 0 : latest;
}

static Status require_unshared(const Event *event, const char *argument, const char *action) {
    if (event->shared != NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "%s (%p) is shared between processes, so it cannot be %s; use another event",
                    argument, event->handle, action);
    }
    return ACL_SUCCESS;
}

static void note_complete(const Event *event, Waiter waiter) {
    if (event->moment != NULL) {
        check_waited(waiter, event->moment);
    }
}

static Status report_failures(const Mark *mark) {
    return failures_report(&mark->failures, mark->stream->device);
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

/* For the host's questions, which a record in a capture cannot answer. */
static Status find_uncaptured(aclrtEvent handle, const char *argument, Event **event) {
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
        TRY(require_unshared(event, "event", "recorded in a capture"));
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
        TRY(require_unshared(event, "event", "reset"));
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

/* The host's side */

Status event_synchronize(aclrtEvent handle, Deadline deadline) {
    TRACE_CALL();
    Waiter waiter = waiter_now();
    LOCK_RUNTIME();
    Event *event = NULL;
    TRY(find_uncaptured(handle, "event", &event));
    SharedRecord foreign = foreign_record(event);
    if (foreign != 0) {
        return shared_event_synchronize(event->shared, foreign, deadline);
    }
    if (event->mark == NULL) {
        return ACL_SUCCESS;
    }
    Mark *mark = event->mark;
    object_retain(&mark->object);
    Moment *moment = checking ? check_retain(event->moment) : NULL;
    Status status =
        queue_wait(&mark->stream->queue, mark->ticket, deadline, ACL_ERROR_RT_EVENT_SYNC_TIMEOUT);
    if (checking) {
        check_waited(waiter, status == ACL_SUCCESS ? moment : NULL);
        check_release(moment);
    }
    if (status == ACL_SUCCESS) {
        status = report_failures(mark);
    }
    object_release(&mark->object);
    return status;
}

static bool own_record_is_complete(const Event *event, Waiter waiter) {
    bool is_complete = event->mark != NULL && mark_is_complete(event->mark);
    if (is_complete) {
        note_complete(event, waiter);
    }
    return is_complete;
}

static Status await_for_pool(aclrtEvent handle) {
    Event *event = NULL;
    TRY(find_uncaptured(handle, "event", &event));
    Mark *mark = event->mark;
    if (mark != NULL) {
        object_retain(&mark->object);
        waiter_await_for_pool(&mark->stream->queue, mark->ticket);
        object_release(&mark->object);
    }
    return ACL_SUCCESS;
}

Status event_query(aclrtEvent handle, bool reports, bool *is_complete) {
    Waiter waiter = waiter_now();
    LOCK_RUNTIME();
    TRY(waiter == WAITER_POOL ? await_for_pool(handle) : ACL_SUCCESS);
    Event *event = NULL;
    TRY(find_uncaptured(handle, "event", &event));
    SharedRecord foreign = foreign_record(event);
    if (foreign != 0) {
        return shared_event_query(event->shared, foreign, is_complete);
    }
    *is_complete = own_record_is_complete(event, waiter);
    reports &= event->kind != EVENT_ONLY_TRACKS;
    return *is_complete && reports ? report_failures(event->mark) : ACL_SUCCESS;
}

Status event_query_waits(aclrtEvent handle, bool *are_over) {
    Waiter waiter = waiter_now();
    LOCK_RUNTIME();
    Event *event = NULL;
    TRY(find_uncaptured(handle, "event", &event));
    own_record_is_complete(event, waiter); /* for the checker */
    *are_over =
        event->queued_waits == 0 && (event->shared == NULL || event->shared->queued_waits == 0);
    return ACL_SUCCESS;
}

static Status recorded_time(aclrtEvent handle, const char *argument, int64_t *time) {
    Event *event = NULL;
    TRY(find_uncaptured(handle, argument, &event));
    TRY(require_unshared(event, argument, "timed"));
    if (event->mark == NULL) {
        return FAIL(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID,
                    "%s (%p) has no record; call aclrtRecordEvent first", argument, handle);
    }
    if (!mark_is_complete(event->mark)) {
        return FAIL(ACL_ERROR_RT_EVENT_NOT_COMPLETE,
                    "%s (%p) is not complete; call aclrtSynchronizeEvent first", argument, handle);
    }
    *time = event->mark->time;
    note_complete(event, WAITER_PROGRAM);
    return report_failures(event->mark);
}

Status event_elapsed_ns(aclrtEvent start, aclrtEvent end, int64_t *elapsed) {
    LOCK_RUNTIME();
    int64_t from = 0, to = 0;
    TRY(recorded_time(start, "startEvent", &from));
    TRY(recorded_time(end, "endEvent", &to));
    *elapsed = to - from;
    return ACL_SUCCESS;
}

/* Between processes */

Status event_export(aclrtEvent handle, Token *token) {
    LOCK_RUNTIME();
    Event *event = NULL;
    TRY(find_uncaptured(handle, "event", &event));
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
