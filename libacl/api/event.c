#include "runtime/event.h"
#include "acl/acl_rt.h"
#include "api/entry.h"

/* Prebuilt clients pass a hint that acl_rt.h has no name for. */
enum { HINT_FLAGS = 15 };

static Status create(const char *call, aclrtEvent *event, uint32_t flag) {
    TRY(enter_runtime_call(call));
    REQUIRE(event);
    if (flag > HINT_FLAGS) {
        return FAIL(ACL_ERROR_API_NOT_SUPPORT,
                    "flag is %#x, but pyacl does not support external or shared events; pass flags "
                    "such as ACL_EVENT_SYNC",
                    flag);
    }
    return event_create(event);
}

aclError aclrtCreateEvent(aclrtEvent *event) {
    return create(__func__, event, 0);
}

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag) {
    return create(__func__, event, flag);
}

aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flag) {
    return create(__func__, event, flag);
}

aclError aclrtDestroyEvent(aclrtEvent event) {
    ENTER_RUNTIME();
    return event_destroy(event);
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
    ENTER_RUNTIME();
    return event_record(event, stream);
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
    ENTER_RUNTIME();
    return event_reset(event, stream);
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
    ENTER_RUNTIME();
    return event_queue_wait(event, stream);
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
    ENTER_RUNTIME();
    return event_synchronize(event, NEVER);
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout) {
    ENTER_RUNTIME();
    Deadline deadline = NEVER;
    TRY(deadline_after(timeout, &deadline));
    return event_synchronize(event, deadline);
}

static Status query(const char *call, aclrtEvent event, const void *status,
                    EventProgress *progress) {
    TRY(enter_runtime_call(call));
    REQUIRE(status);
    return event_query(event, progress);
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status) {
    EventProgress progress;
    TRY(query(__func__, event, status, &progress));
    *status = progress.record_complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                                       : ACL_EVENT_RECORDED_STATUS_NOT_READY;
    return ACL_SUCCESS;
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status) {
    EventProgress progress;
    TRY(query(__func__, event, status, &progress));
    *status = progress.record_complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
    return ACL_SUCCESS;
}

aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus *status) {
    EventProgress progress;
    TRY(query(__func__, event, status, &progress));
    *status =
        progress.waits_over ? ACL_EVENT_WAIT_STATUS_COMPLETE : ACL_EVENT_WAIT_STATUS_NOT_READY;
    return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float *ms, aclrtEvent startEvent, aclrtEvent endEvent) {
    ENTER_RUNTIME();
    REQUIRE(ms);
    int64_t elapsed = 0;
    TRY(event_elapsed_ns(startEvent, endEvent, &elapsed));
    *ms = (float)((double)elapsed / 1e6);
    return ACL_SUCCESS;
}
