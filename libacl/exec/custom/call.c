#include "exec/custom/call.h"

#include "base/lock.h"
#include "runtime/context.h"

#include <limits.h>

const pyaclArgument absent_argument = {.size = sizeof absent_argument,
                                       .dataType = ACL_DT_UNDEFINED};

pyaclArgument show_tensor(const Tensor *tensor) {
    bool is_pending = tensor->state == TENSOR_PENDING;
    return (pyaclArgument){.size = sizeof(pyaclArgument),
                           .count = is_pending ? 0 : tensor_count(tensor),
                           .rank = is_pending ? -1 : tensor->rank,
                           .dims = tensor->dims,
                           .strides = tensor->strides,
                           .dataType = tensor->dtype != DT_NONE ? dtype_infos[tensor->dtype].acl
                                                                : ACL_DT_UNDEFINED,
                           .isPresent = true};
}

static _Thread_local int calls_running_here;

bool custom_is_running_here(void) {
    return calls_running_here > 0;
}

static Status failure_status(const Call *call) {
    return call->plan != NULL ? ACLNN_ERR_PARAM_INVALID : ACL_ERROR_RT_VECTOR_CORE_EXCEPTION;
}

Status call_fail(Call *call, const char *text, Cause cause) {
    if (!atomic_exchange(&call->has_failed, true)) {
        snprintf(call->failure, sizeof call->failure, "%s", text);
        call->cause = cause;
    }
    return failure_status(call);
}

Status call_invoke(Call *call, pyaclOperatorFunction function) {
    CustomOperator *custom = call->binder->custom;
    const char *outer_call = current_call();
    aclrtContext outer_context = context_chosen();
    void *handle = NULL;
    object_init(&call->object, NULL);
    object_retain(&call->object); /* so that the table's release never frees it */
    TRY(handle_publish(&call->object, HANDLE_CALL, &handle));

    custom->running++;
    calls_running_here++;
    Status status = custom->is_unregistered
                        ? call_fail(call, "the operator was unregistered", (Cause){0})
                        : function(handle);
    calls_running_here--;
    if (--custom->running == 0 && custom->is_unregistered) {
        futex_wake(&custom->running, INT_MAX);
    }

    set_current_call(outer_call);
    context_restore(outer_context);
    handle_destroy(handle, HANDLE_CALL, "call");
    if (call->has_failed) {
        status = FAIL(failure_status(call), "%s", call->failure);
        set_cause(call->cause);
        return status;
    }
    return status == ACL_SUCCESS
               ? status
               : FAIL(failure_status(call), "the %s returned %d; return pyaclFail(...) to say why",
                      call->plan != NULL ? "check" : "kernel", status);
}
