/* Streams and events. */
#include "conformance.h"

STREAM_CASE(work_runs_in_order) {
    char *x = device_zeros(BYTES), *host = pinned_bytes(0);
    for (int value = 1; value <= 100; value++) {
        OK(aclrtMemsetAsync(x, BYTES, value, BYTES, stream));
    }
    OK(aclrtMemcpyAsync(host, BYTES, x, BYTES, D2H, stream));
    OK(aclrtSynchronizeStream(stream));
    IS(100, host[BYTES - 1]);
}

STREAM_CASE(null_is_the_default_stream) {
    char *x = device_zeros(BYTES);
    OK(aclrtMemsetAsync(x, BYTES, 4, BYTES, NULL));
    OK(aclrtSynchronizeStream(NULL));
    IS(4, peek(x));
}

STREAM_CASE(a_device_synchronise_covers_every_stream) {
    aclrtStream other = new_stream();
    char *x = device_zeros(BYTES), *y = device_zeros(BYTES);
    OK(aclrtMemsetAsync(x, BYTES, 1, BYTES, stream));
    OK(aclrtMemsetAsync(y, BYTES, 2, BYTES, other));
    OK(aclrtSynchronizeDevice());
    IS(1, peek(x));
    IS(2, peek(y));
    OK(aclrtDestroyStream(other));
}

STREAM_CASE(a_held_stream_does_not_hold_another) {
    aclrtStream other = new_stream();
    char *x = device_zeros(BYTES);
    hold(stream);
    OK(aclrtMemsetAsync(x, BYTES, 1, BYTES, other));
    OK(aclrtSynchronizeStream(other));
    IS(1, peek(x));
    release(stream);
    OK(aclrtDestroyStream(other));
}

STREAM_CASE(an_event_joins_two_streams_and_may_be_destroyed_while_pending) {
    aclrtStream other = new_stream();
    aclrtEvent event = NULL;
    char *x = device_zeros(BYTES), *y = device_zeros(BYTES);
    OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC));
    hold(stream);
    OK(aclrtMemsetAsync(x, BYTES, 5, BYTES, stream));
    OK(aclrtRecordEvent(event, stream));
    OK(aclrtStreamWaitEvent(other, event));
    OK(aclrtMemcpyAsync(y, BYTES, x, BYTES, D2D, other));
    OK(aclrtDestroyEvent(event));
    release(stream);
    OK(aclrtSynchronizeStream(other));
    IS(5, peek(y));
    OK(aclrtDestroyStream(other));
}

STREAM_CASE(a_wait_for_a_held_stream_times_out) {
    hold(stream);
    IS(507046, aclrtSynchronizeStreamWithTimeout(stream, 10));
    release(stream);
}

static aclrtStreamStatus stream_status(aclrtStream stream) {
    aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
    OK(aclrtStreamQuery(stream, &status));
    return status;
}

STREAM_CASE(a_stream_is_ready_once_its_work_is_done) {
    hold(stream);
    IS(ACL_STREAM_STATUS_NOT_READY, stream_status(stream));
    release(stream);
    IS(ACL_STREAM_STATUS_COMPLETE, stream_status(stream));
}

static aclrtEventRecordedStatus event_status(aclrtEvent event) {
    aclrtEventRecordedStatus status;
    OK(aclrtQueryEventStatus(event, &status));
    return status;
}

STREAM_CASE(an_event_stands_for_its_latest_record) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE));
    for (int round = 0; round < 2; round++) {
        hold(stream);
        OK(aclrtRecordEvent(event, stream));
        IS(ACL_EVENT_RECORDED_STATUS_NOT_READY, event_status(event));
        release(stream);
        IS(ACL_EVENT_RECORDED_STATUS_COMPLETE, event_status(event));
    }
    OK(aclrtDestroyEvent(event));
}

STREAM_CASE(a_reset_event_is_not_ready) {
    aclrtEvent event = recorded(stream);
    OK(aclrtSynchronizeEvent(event));
    OK(aclrtResetEvent(event, stream));
    OK(aclrtSynchronizeStream(stream));
    IS(ACL_EVENT_RECORDED_STATUS_NOT_READY, event_status(event));
}

static aclrtEvent new_timer(void) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEventWithFlag(&event, ACL_EVENT_TIME_LINE));
    return event;
}

STREAM_CASE(elapsed_time_needs_two_finished_records) {
    aclrtEvent begin = new_timer(), end = new_timer();
    float ms = -1;
    OK(aclrtRecordEvent(begin, stream));
    OK(aclrtSynchronizeEvent(begin));
    hold(stream);
    OK(aclrtRecordEvent(end, stream));
    IS(507006, aclrtEventElapsedTime(&ms, begin, end));
    usleep(20000);
    release(stream);
    OK(aclrtEventElapsedTime(&ms, begin, end));
    CHECK(ms >= 10);
}

STREAM_CASE(elapsed_time_refuses_an_event_with_no_record) {
    float ms = -1;
    IS(107006, aclrtEventElapsedTime(&ms, new_timer(), new_timer()));
}
