#include "runtime/event.h"
#include "acl/acl_rt.h"
#include "exec/guards.h"
#include "exec/watchdog.h"
#include "runtime/entry.h"
#include "runtime/submit.h"

/* Prebuilt clients pass a hint that acl_rt.h has no name for. */
enum { HINT_FLAGS = 15 };

static Status create(const char *call, aclrtEvent *event, uint32_t flag) {
    TRY(enter_runtime_call(call));
    REQUIRE(event);
    if (flag == ACL_EVENT_IPC) {
        return event_create(EVENT_SHAREABLE, event);
    }
    if (flag == ACL_EVENT_EXTERNAL) {
        return event_create(EVENT_EXTERNAL, event);
    }
    if (flag > HINT_FLAGS) {
        return FAIL(ACL_ERROR_API_NOT_SUPPORT,
                    "flag is %#x; pass flags such as ACL_EVENT_SYNC, or else ACL_EVENT_EXTERNAL or "
                    "ACL_EVENT_IPC alone",
                    flag);
    }
    return event_create(flag == ACL_EVENT_CAPTURE_STREAM_PROGRESS ? EVENT_ONLY_TRACKS : EVENT_PLAIN,
                        event);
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
    TRY(guards_require_launching());
    return event_synchronize(event, NEVER);
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout) {
    ENTER_RUNTIME();
    Deadline deadline = NEVER;
    TRY(deadline_after(timeout, &deadline));
    TRY(guards_require_launching());
    return event_synchronize(event, deadline);
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status) {
    ENTER_RUNTIME();
    REQUIRE(status);
    bool is_complete = false;
    Status result = event_query(event, !watchdog_queries(), &is_complete);
    if (result == ACL_SUCCESS || is_complete) {
        *status =
            is_complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
    }
    return result;
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status) {
    ENTER_RUNTIME();
    REQUIRE(status);
    bool is_complete = false;
    Status result = event_query(event, !watchdog_queries(), &is_complete);
    if (result == ACL_SUCCESS || is_complete) {
        *status = is_complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
    }
    return result;
}

aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus *status) {
    ENTER_RUNTIME();
    REQUIRE(status);
    bool are_over = false;
    TRY(event_query_waits(event, &are_over));
    *status = are_over ? ACL_EVENT_WAIT_STATUS_COMPLETE : ACL_EVENT_WAIT_STATUS_NOT_READY;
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

aclError aclrtEventGetTimestamp(aclrtEvent event, uint64_t *timestamp) {
    ENTER_RUNTIME();
    REQUIRE(timestamp);
    int64_t time = 0;
    TRY(event_time_ns(event, &time));
    *timestamp = (uint64_t)time / 1000;
    return ACL_SUCCESS;
}

aclError aclrtValueWrite(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE(devAddr);
    if (flag != 0) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID, "flag is %u; pass 0", flag);
    }
    return stream_submit_value(stream, devAddr, false, value);
}

aclError aclrtValueWait(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream) {
    ENTER_RUNTIME();
    REQUIRE(devAddr);
    if (flag != ACL_STREAM_WAIT_VALUE_EQ) {
        return FAIL(ACL_ERROR_API_NOT_SUPPORT,
                    "flag is %u, but pyacl only waits for equality; pass ACL_STREAM_WAIT_VALUE_EQ",
                    flag);
    }
    return stream_submit_value(stream, devAddr, true, value);
}
