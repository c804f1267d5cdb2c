/* The table of handles cannot grow, and a kernel that is already queued needs one. */
#include "../../runtime/c/harness.h"
#include "famine.h"
#include "pyacl/custom_op.h"

static atomic_int runs;

static aclError count_run(pyaclCall *call) {
    runs += pyaclGetArgument(call, "step")->integer;
    return ACL_SUCCESS;
}

PYACL_OPERATOR(Count, NULL, count_run, PYACL_INT(step))

CASE(kernel_runs) {
    aclrtStream stream = start();
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    hold(stream);
    OK(aclnnCountGetWorkspaceSize(1, &size, &executor));
    OK(aclnnCount(NULL, 0, executor, stream));
    famine_watch_library();
    do {
        famine_begin(2, true); /* the first request is for the array itself */
    } while (aclCreateIntArray((int64_t[]){1}, 1) != NULL);
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    IS(1, runs);
}
