/* Faults that only the data can cause, and how streams report them. */
#include "harness.h"

#include "aclnnop/aclnn_gather_v2.h"

enum { LENGTH = 5, WORKSPACE = 4096 };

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

CASE(an_index_equal_to_the_length_faults_at_synchronise) {
    aclrtStream stream = start();
    char *out = gather(LENGTH, stream);
    IS(507035, aclrtSynchronizeStream(stream));
    SAYS("aclnnGatherV2");
    SAYS("index holds 5 at position 1");
    SAYS("[-5, 5)");
    IS(0, peek(out));
    OK(aclrtSynchronizeStream(stream));
    out = gather(-LENGTH, stream);
    OK(aclrtSynchronizeStream(stream));
    IS(1, peek(out + 1));
}

CASE(the_first_fault_is_the_one_reported) {
    aclrtStream stream = start();
    hold(stream);
    gather(-6, stream);
    gather(INT64_MAX, stream);
    char *later = gather(1, stream);
    OK(aclrtProcessReport(-1));
    IS(507035, aclrtSynchronizeDevice());
    SAYS("index holds -6");
    IS(1, peek(later));
}

CASE(stop_on_failure_skips_work_until_the_fault_is_reported) {
    aclrtStream stream = start();
    OK(aclrtSetStreamFailureMode(stream, ACL_STOP_ON_FAILURE));
    gather(LENGTH, stream);
    char *skipped = gather(1, stream);
    IS(507035, aclrtSynchronizeStream(stream));
    IS(0, peek(skipped));
    char *done = gather(1, stream);
    OK(aclrtSynchronizeStream(stream));
    IS(1, peek(done));
}
