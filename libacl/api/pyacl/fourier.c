#include "api/pyacl/fourier.h"

#include "base/output.h"
#include "exec/aclnn/two_phase.h"
#include "exec/launch.h"
#include "runtime/entry.h"

extern const Operator sip_operator_FftExec;

static Status run(const Operator *op, Argument *arguments, aclrtStream stream) {
    uint64_t size = 0;
    aclOpExecutor *handle = NULL;
    Object *executor = NULL;
    TRY(enter_runtime_call(op->name));
    TRY(aclnn_plan(op->name, op, arguments, &size, &handle));
    TRY(handle_withdraw(handle, HANDLE_EXECUTOR, "executor", &executor));
    Status status = executor_launch_with_own_workspace((Executor *)executor, stream);
    object_release(executor);
    return status;
}

Status pyacl_private_fft_refuse(Status status, const char *function, const char *reason) {
    set_message(status, "%s: %s", function, reason);
    output_tell("pyacl: %s\n", recent_message());
    return status;
}

Status pyacl_private_fft(const aclTensor *in, const aclTensor *out, bool is_inverse,
                         aclrtStream stream) {
    Status status =
        run(&sip_operator_FftExec, (Argument[]){{in}, {out}, {.integer = is_inverse}}, stream);
    if (status != ACL_SUCCESS) {
        output_tell("pyacl: %s\n", recent_message());
    }
    return status;
}
