/* Faults that only the data can cause: who hears of them, and what can be read afterwards. */
#include "harness.h"

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_gather_v2.h"
#include "pyacl/pyacl.h"

enum { FAULT = 507035, LENGTH = 5, WORKSPACE = 4096 };

static aclTensor *vector(int64_t length, aclDataType dtype, void *data) {
    return aclCreateTensor(&length, 1, dtype, NULL, 0, ACL_FORMAT_ND, &length, 1, data);
}

/* Queues out = self[{0, index}], where self is all ones, and gives the zeroed memory of out. */
static char *gather(int64_t index, aclrtStream stream) {
    char *self = device_zeros(LENGTH), *indices = device_zeros(16), *out = device_zeros(2);
    OK(aclrtMemset(self, LENGTH, 1, LENGTH));
    OK(aclrtMemcpy(indices + 8, 8, &index, 8, H2D));
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnGatherV2GetWorkspaceSize(vector(LENGTH, ACL_INT8, self), 0,
                                     vector(2, ACL_INT64, indices), vector(2, ACL_INT8, out), &size,
                                     &executor));
    OK(aclnnGatherV2(device_zeros(WORKSPACE), WORKSPACE, executor, stream));
    return out;
}

/* Queues out = a + b, on two bytes. */
static aclError add(char *a, char *b, char *out, aclrtStream stream) {
    int64_t one = 1;
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnAddGetWorkspaceSize(vector(2, ACL_INT8, a), vector(2, ACL_INT8, b),
                                aclCreateScalar(&one, ACL_INT64), vector(2, ACL_INT8, out), &size,
                                &executor));
    return aclnnAdd(NULL, 0, executor, stream);
}

static aclError read_status(const char *device) {
    char byte = 0;
    return aclrtMemcpy(&byte, 1, device, 1, D2H);
}

static aclrtEvent record(aclrtStream stream) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    OK(aclrtRecordEvent(event, stream));
    return event;
}

CASE(an_index_equal_to_the_length_faults_at_synchronise) {
    aclrtStream stream = start();
    char *out = gather(LENGTH, stream);
    IS(507035, aclrtSynchronizeStream(stream));
    SAYS("aclnnGatherV2");
    SAYS("index holds 5 at position 1");
    SAYS("[-5, 5)");
    IS(FAULT, read_status(out));
    SAYS("never computed");
    SAYS("index holds 5");
    OK(aclrtSynchronizeStream(stream));
    out = gather(-LENGTH, stream);
    OK(aclrtSynchronizeStream(stream));
    IS(1, peek(out + 1));
}

CASE(a_second_fault_is_reported_with_the_first) {
    aclrtStream stream = start();
    hold(stream);
    gather(-6, stream);
    gather(INT64_MAX, stream);
    char *later = gather(1, stream);
    OK(aclrtProcessReport(-1));
    IS(507035, aclrtSynchronizeDevice());
    SAYS("index holds -6");
    SAYS("index holds 9223372036854775807");
    IS(1, peek(later));
}

CASE(many_faults_are_one_report) {
    aclrtStream stream = start(), other = new_stream();
    for (int i = 0; i < 100; i++) {
        gather(100 + i, i % 2 == 0 ? stream : other);
    }
    IS(FAULT, aclrtSynchronizeDevice());
    SAYS("So did more");
    OK(aclrtSynchronizeDevice());
}

CASE(a_fault_stops_only_the_work_that_needs_its_result) {
    aclrtStream stream = start();
    for (int mode = ACL_CONTINUE_ON_FAILURE; mode <= ACL_STOP_ON_FAILURE; mode++) {
        OK(aclrtSetStreamFailureMode(stream, mode));
        char *bad = gather(LENGTH, stream), *good = gather(1, stream), *sum = device_zeros(4);
        OK(add(good, bad, sum, stream));
        OK(add(good, good, sum + 2, stream));
        IS(FAULT, aclrtSynchronizeStream(stream));
        IS(2, peek(sum + 2));
        IS(FAULT, read_status(sum + 1));

        OK(add(sum, good, good, stream)); /* long after the report */
        IS(FAULT, aclrtSynchronizeStream(stream));
        SAYS("index holds 5");
        OK(aclrtMemsetAsync(sum, 1, 7, 1, stream));
        OK(aclrtSynchronizeStream(stream));
        IS(7, peek(sum));
        IS(FAULT, read_status(sum + 1));
    }
}

CASE(copies_of_rows_spoil_and_mend_only_their_own_bytes) {
    aclrtStream stream = start();
    char *bad = gather(LENGTH, stream), *rows = device_zeros(200), ones[2] = {1, 1};
    unsigned char *pinned = NULL;
    OK(aclrtMallocHost((void **)&pinned, 2));
    pinned[1] = 0;
    OK(aclrtMemcpy2dAsync(rows + 3, 100, bad, 1, 1, 2, D2D, stream));
    OK(aclrtMemcpyAsync(pinned, 2, bad, 2, D2H, stream));
    IS(FAULT, aclrtSynchronizeStream(stream));
    IS(0xFF, pinned[1]);
    for (int i = 0; i < 200; i++) {
        IS(i % 100 == 3 ? FAULT : 0, read_status(rows + i));
    }
    OK(aclrtMemcpy2d(rows + 2, 100, ones, 1, 1, 2, H2D));
    IS(FAULT, read_status(rows + 3));
    OK(aclrtMemcpy2d(rows + 3, 100, ones, 1, 1, 2, H2D));
    IS(2, peek(rows + 3) + peek(rows + 103));
}

CASE(a_fault_follows_a_chain_of_waits_to_another_device) {
    setenv("PYACL_DEVICE_COUNT", "2", 1);
    aclrtStream side = start(), middle = new_stream();
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), side));
    OK(aclrtSetDevice(1));
    aclrtStream last = new_stream();
    for (int turn = 0; turn < 8; turn++) {
        bool is_bad = turn % 2 == 0, is_held = turn >= 4;
        OK(aclrtSetDevice(0));
        if (is_held) {
            OK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_BLOCK, side));
        }
        char *out = gather(is_bad ? LENGTH : 1, side);
        OK(aclrtStreamWaitEvent(middle, record(side)));
        aclrtEvent event = record(middle);
        OK(aclrtSetDevice(1));
        OK(aclrtStreamWaitEvent(last, event));
        if (is_held) {
            OK(aclrtProcessReport(-1));
        }
        IS(is_bad ? FAULT : 0, aclrtSynchronizeStream(last));
        IS(is_bad ? FAULT : 0, read_status(out));
    }
}

CASE(every_way_of_waiting_reports_a_fault) {
    aclrtStream stream = start(), waiters[] = {new_stream(), new_stream()};
    aclrtEvent before = record(stream), tracker = NULL;
    gather(LENGTH, stream);
    aclrtEvent after = record(stream);
    OK(aclrtCreateEventWithFlag(&tracker, ACL_EVENT_CAPTURE_STREAM_PROGRESS));
    OK(aclrtRecordEvent(tracker, stream));
    hold(stream);
    IS(FAULT, aclrtProcessReport(-1));
    OK(aclrtSynchronizeEvent(before));
    IS(FAULT, aclrtSynchronizeEvent(after));
    aclrtEventRecordedStatus recorded;
    OK(aclrtQueryEventStatus(tracker, &recorded));
    IS(FAULT, aclrtQueryEventStatus(after, &recorded));
    IS(ACL_EVENT_RECORDED_STATUS_COMPLETE, recorded);
    IS(FAULT, aclrtQueryEvent(after, &(aclrtEventStatus){0}));
    IS(FAULT, aclrtEventElapsedTime(&(float){0}, before, after));
    IS(FAULT, aclrtStreamQuery(stream, &(aclrtStreamStatus){0}));
    IS(FAULT, aclrtSynchronizeStream(stream));
    for (int i = 0; i < 2; i++) {
        OK(aclrtStreamWaitEvent(waiters[i], after));
        IS(FAULT, aclrtSynchronizeStream(waiters[i]));
        SAYS("index holds 5");
    }
    OK(aclrtSynchronizeDevice());
}

CASE(whatever_destroys_a_stream_reports_its_fault) {
    aclrtStream stream = start();
    gather(LENGTH, stream);
    IS(FAULT, aclrtDestroyStream(stream));
    CHECK(!pyaclIsLiveHandle(stream));
    gather(LENGTH, stream = new_stream());
    IS(FAULT, aclrtDestroyStreamForce(stream));
    aclrtContext context = NULL;
    OK(aclrtCreateContext(&context, 0));
    gather(LENGTH, NULL);
    IS(FAULT, aclrtDestroyContext(context));
    OK(aclrtSetDevice(0));
    OK(aclrtResetDevice(0));
    gather(LENGTH, NULL);
    IS(FAULT, aclrtResetDevice(0));
    OK(aclrtSetDevice(0));
    gather(LENGTH, NULL);
    IS(FAULT, aclFinalize());
    SAYS("index holds 5");
    OK(aclInit(NULL));
}

CASE(a_stream_that_waited_for_dropped_work_is_told) {
    aclrtStream doomed = start(), waiter = new_stream();
    hold(doomed);
    char *out = gather(1, doomed);
    OK(aclrtStreamWaitEvent(waiter, record(doomed)));
    OK(aclrtDestroyStreamForce(doomed));
    IS(107017, aclrtSynchronizeStream(waiter));
    SAYS("destroyed by force");
    IS(107017, read_status(out));
}

CASE(an_operand_on_another_device_needs_peer_access) {
    setenv("PYACL_DEVICE_COUNT", "2", 1);
    aclrtStream stream = start();
    char *near = gather(1, stream);
    OK(aclrtSetDevice(1));
    char *far = device_zeros(2);
    OK(aclrtSetDevice(0));
    OK(aclrtMemcpyAsync(far, 2, near, 2, D2D, stream));
    IS(161002, add(near, far, near, stream));
    SAYS("other is on device 1, but the stream is on device 0");
    OK(aclrtDeviceEnablePeerAccess(1, 0));
    OK(add(near, far, far, stream));
    OK(aclrtSynchronizeStream(stream));
    IS(2, peek(far));
    OK(aclrtDeviceDisablePeerAccess(1));
    IS(161002, add(near, near, far, stream));
}
