/* Capturing graphs, and replaying them. */
#include "tensors.h"

#define GLOBAL ACL_MODEL_RI_CAPTURE_MODE_GLOBAL

static void begin(aclrtStream stream, aclmdlRICaptureMode mode) {
    workspace();
    OK(aclmdlRICaptureBegin(stream, mode));
}

static aclmdlRI finish(aclrtStream stream) {
    aclmdlRI graph = NULL;
    OK(aclmdlRICaptureEnd(stream, &graph));
    return graph;
}

static void replay(aclmdlRI graph, aclrtStream stream) {
    OK(aclmdlRIExecuteAsync(graph, stream));
    OK(aclrtSynchronizeStream(stream));
}

static aclmdlRICaptureStatus capture_status(aclrtStream stream) {
    aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED;
    aclmdlRI graph = NULL;
    OK(aclmdlRICaptureGetInfo(stream, &status, &graph));
    return status;
}

static void order(aclrtStream earlier, aclrtStream later) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC));
    OK(aclrtRecordEvent(event, earlier));
    OK(aclrtStreamWaitEvent(later, event));
}

STREAM_CASE(work_is_recorded_and_then_replayed_on_any_stream) {
    aclrtStream other = new_stream();
    char *x = device_zeros(BYTES), *y = device_zeros(BYTES);
    begin(stream, GLOBAL);
    IS(ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE, capture_status(stream));
    add(x, 2, stream);
    OK(aclrtMemcpyAsync(y, BYTES, x, BYTES, D2D, stream));
    aclmdlRI graph = finish(stream);
    IS(ACL_MODEL_RI_CAPTURE_STATUS_NONE, capture_status(stream));
    OK(aclrtSynchronizeStream(stream));
    IS(0, float_at(x, 0));
    replay(graph, stream);
    replay(graph, other);
    IS(4, float_at(y, 0));
    OK(aclmdlRIDestroy(graph));
    OK(aclrtDestroyStream(other));
}

STREAM_CASE(a_pinned_source_is_read_at_each_replay) {
    char *x = device_zeros(BYTES), *pinned = pinned_bytes(1);
    begin(stream, GLOBAL);
    OK(aclrtMemcpyAsync(x, BYTES, pinned, BYTES, H2D, stream));
    aclmdlRI graph = finish(stream);
    pinned[0] = 5;
    replay(graph, stream);
    IS(5, peek(x));
    OK(aclmdlRIDestroy(graph));
}

STREAM_CASE(a_capturing_stream_cannot_be_synchronised) {
    begin(stream, GLOBAL);
    IS(107027, aclrtSynchronizeStream(stream));
    end_here(0);
}

STREAM_CASE(a_blocking_copy_is_refused_during_a_capture) {
    char *x = device_zeros(BYTES), *pinned = pinned_bytes(1);
    begin(stream, GLOBAL);
    IS(107030, aclrtMemcpy(x, BYTES, pinned, BYTES, H2D));
    end_here(0);
}

STREAM_CASE(a_relaxed_capture_allows_a_blocking_copy) {
    char *x = device_floats(3, 0);
    begin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
    add(x, 1, stream);
    IS(3, float_at(x, 0));
    OK(aclmdlRIDestroy(finish(stream)));
}

STREAM_CASE(a_refused_call_leaves_the_capture_active) {
    begin(stream, GLOBAL);
    CHECK(aclrtSynchronizeStream(stream) != 0);
    IS(ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE, capture_status(stream));
    end_here(0);
}

STREAM_CASE(a_side_stream_joins_and_rejoins) {
    aclrtStream side = new_stream();
    char *x = device_zeros(BYTES);
    begin(stream, GLOBAL);
    add(x, 1, stream);
    order(stream, side);
    IS(ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE, capture_status(side));
    add(x, 5, side);
    order(side, stream);
    aclmdlRI graph = finish(stream);
    replay(graph, stream);
    IS(6, float_at(x, 0));
    OK(aclmdlRIDestroy(graph));
    OK(aclrtDestroyStream(side));
}

STREAM_CASE(a_side_stream_that_never_rejoins_fails_the_capture) {
    aclrtStream side = new_stream();
    char *x = device_zeros(BYTES);
    aclmdlRI graph = NULL;
    begin(stream, GLOBAL);
    order(stream, side);
    add(x, 1, side);
    IS(107025, aclmdlRICaptureEnd(stream, &graph));
    end_here(0);
}
