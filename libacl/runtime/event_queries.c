/* What the host asks of events: waits, times, and the polls of programs and of their pools. */
#include "runtime/event.h"
#include "runtime/event_state.h"
#include "runtime/waiter.h"
#include "tools/trace.h"

static void note_complete(const Event *event, Waiter waiter) {
    if (event->moment != NULL) {
        check_waited(waiter, event->moment);
    }
}

static Status report_failures(const Mark *mark) {
    return failures_report(&mark->failures, mark->stream->device);
}

Status event_synchronize(aclrtEvent handle, Deadline deadline) {
    TRACE_CALL();
    Waiter waiter = waiter_now();
    LOCK_RUNTIME();
    Event *event = NULL;
    TRY(event_find_uncaptured(handle, "event", &event));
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
    TRY(event_find_uncaptured(handle, "event", &event));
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
    TRY(event_find_uncaptured(handle, "event", &event));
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
    TRY(event_find_uncaptured(handle, "event", &event));
    own_record_is_complete(event, waiter); /* for the checker */
    *are_over =
        event->queued_waits == 0 && (event->shared == NULL || event->shared->queued_waits == 0);
    return ACL_SUCCESS;
}

static Status recorded_time(aclrtEvent handle, const char *argument, int64_t *time) {
    Event *event = NULL;
    TRY(event_find_uncaptured(handle, argument, &event));
    TRY(event_require_unshared(event, argument, "timed"));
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

Status event_time_ns(aclrtEvent handle, int64_t *time) {
    LOCK_RUNTIME();
    return recorded_time(handle, "event", time);
}

Status event_elapsed_ns(aclrtEvent start, aclrtEvent end, int64_t *elapsed) {
    LOCK_RUNTIME();
    int64_t from = 0, to = 0;
    TRY(recorded_time(start, "startEvent", &from));
    TRY(recorded_time(end, "endEvent", &to));
    *elapsed = to - from;
    return ACL_SUCCESS;
}
