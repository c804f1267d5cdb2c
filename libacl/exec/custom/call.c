/* Running a user's check or kernel, and what it can ask. */
#include "exec/custom/call.h"

#include "base/float_mode.h"
#include "base/lock.h"
#include "plan/arguments.h"
#include "pool/pool.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/state.h"

#include <limits.h>
#include <string.h>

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

static Status fail_call(Call *call, const char *text) {
    if (!atomic_exchange(&call->has_failed, true)) {
        snprintf(call->failure, sizeof call->failure, "%s", text);
    }
    return call->plan != NULL ? ACLNN_ERR_PARAM_INVALID : ACL_ERROR_RT_VECTOR_CORE_EXCEPTION;
}

/* A refusal fails the call too, so that it is not lost if the user ignores the status. */
static Status pass_on(Call *call, Status status) {
    if (status == ACL_SUCCESS) {
        return status;
    }
    const char *text = strstr(recent_message(), current_call()) + strlen(current_call());
    return fail_call(call, text + strlen(": "));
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
    Status status = custom->is_unregistered ? fail_call(call, "the operator was unregistered")
                                            : function(handle);
    calls_running_here--;
    if (--custom->running == 0 && custom->is_unregistered) {
        futex_wake(&custom->running, INT_MAX);
    }

    set_current_call(outer_call);
    context_restore(outer_context);
    handle_destroy(handle, HANDLE_CALL, "call");
    if (call->has_failed) {
        return FAIL(fail_call(call, ""), "%s", call->failure);
    }
    return status == ACL_SUCCESS
               ? status
               : FAIL(fail_call(call, ""), "the %s returned %d; return pyaclFail(...) to say why",
                      call->plan != NULL ? "check" : "kernel", status);
}

/* Inside a check or a kernel */

static Status enter_with(const char *name, pyaclCall *handle, Call **call) {
    TRY(enter_call(name));
    Object *object = NULL;
    TRY(runtime_find(handle, HANDLE_CALL, "call", &object));
    *call = (Call *)object;
    return ACL_SUCCESS;
}

static Status find_argument(const Call *call, const char *name, int *index) {
    REQUIRE(name);
    *index = signature_find(&call->binder->custom->signature, name);
    return *index >= 0
               ? ACL_SUCCESS
               : INVALID("no argument is named \"%.200s\"; use a name that is declared", name);
}

static Status require_phase(const Call *call, bool is_check) {
    return (call->plan != NULL) == is_check
               ? ACL_SUCCESS
               : INVALID("%s is for a %s; call it there", current_call(),
                         is_check ? "check" : "kernel");
}

const pyaclArgument *pyaclGetArgument(pyaclCall *call, const char *name) {
    Call *own = NULL;
    int index = 0;
    bool is_found = enter_with(__func__, call, &own) == ACL_SUCCESS &&
                    pass_on(own, find_argument(own, name, &index)) == ACL_SUCCESS;
    return is_found ? &own->arguments[index] : &absent_argument;
}

aclError pyaclSetFailure(pyaclCall *call, const char *text) {
    Call *own = NULL;
    TRY(enter_with(__func__, call, &own));
    return fail_call(own, text != NULL ? text : "the operator failed, and gave no reason");
}

void *pyaclGetUserData(pyaclCall *call) {
    Call *own = NULL;
    return enter_with(__func__, call, &own) == ACL_SUCCESS ? own->binder->custom->user_data : NULL;
}

static Status set_output(Call *call, const char *name, aclDataType given, const int64_t *dims,
                         uint64_t dimsNum) {
    int index = 0;
    TRY(require_phase(call, true));
    TRY(find_argument(call, name, &index));
    const Parameter *parameter = &call->binder->custom->signature.parameters[index];
    Tensor *out = call->binder->arguments[index].tensor;
    DType dtype = dtype_from_acl(given);
    if (parameter->role == ROLE_IN) {
        return INVALID("pyaclSetOutput's name is \"%s\", which is only read; name an output", name);
    }
    if (dtype == DT_NONE) {
        return INVALID("dataType is %d for %s; use a type such as ACL_FLOAT", given, name);
    }
    if (dimsNum > MAX_RANK) {
        return INVALID("dimsNum is %" PRIu64 " for %s; use at most %d dimensions", dimsNum, name,
                       MAX_RANK);
    }
    if (dimsNum > 0) {
        REQUIRE(dims);
    }
    if (out == NULL) {
        return ACL_SUCCESS;
    }
    Shape shape;
    TRY(dtype_require(dtype, parameter->dtypes, name));
    TRY(out->dtype != DT_NONE ? dtype_require(out->dtype, DTYPE_BIT(dtype), name) : ACL_SUCCESS);
    TRY(read_shape((IntArray){dims, (int64_t)dimsNum}, dtype, name, &shape));
    TRY(plan_output(call->plan, out, dtype, &shape));
    call->arguments[index] = show_tensor(out);
    return ACL_SUCCESS;
}

aclError pyaclSetOutput(pyaclCall *call, const char *name, aclDataType dataType,
                        const int64_t *dims, uint64_t dimsNum) {
    Call *own = NULL;
    TRY(enter_with(__func__, call, &own));
    return pass_on(own, set_output(own, name, dataType, dims, dimsNum));
}

aclError pyaclSetWorkspaceSize(pyaclCall *call, uint64_t bytes) {
    Call *own = NULL;
    TRY(enter_with(__func__, call, &own));
    TRY(pass_on(own, require_phase(own, true)));
    own->workspace_size = bytes < INT64_MAX ? (int64_t)bytes : INT64_MAX;
    return ACL_SUCCESS;
}

void *pyaclGetWorkspace(pyaclCall *call) {
    Call *own = NULL;
    return enter_with(__func__, call, &own) == ACL_SUCCESS ? own->workspace : NULL;
}

typedef struct Loop {
    pyaclLoopBody body;
    void *context;
} Loop;

/* On whichever thread, a piece is part of the task that waits for it. */
static void run_piece(void *context, int64_t begin, int64_t end, int worker) {
    const Loop *loop = context;
    IN_DEFAULT_FLOAT_MODE();
    task_scope_enter();
    loop->body(loop->context, begin, end, worker);
    task_scope_leave();
}

aclError pyaclParallelFor(int64_t count, int64_t grain, pyaclLoopBody body, void *context) {
    ENTER();
    REQUIRE(body);
    if (count < 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "count is %" PRId64 "; pass 0 or more", count);
    }
    parallel_for(count, grain, run_piece, &(Loop){body, context});
    return ACL_SUCCESS;
}

aclError pyaclHoldMemory(pyaclCall *call, pyaclHold **hold) {
    Call *own = NULL;
    TRY(enter_with(__func__, call, &own));
    REQUIRE(hold);
    TRY(pass_on(own, require_phase(own, false)));
    object_retain(own->launch);
    void *handle = NULL;
    TRY(handle_publish(own->launch, HANDLE_HOLD, &handle));
    *hold = handle;
    return ACL_SUCCESS;
}

aclError pyaclReleaseMemory(pyaclHold *hold) {
    ENTER();
    return handle_destroy(hold, HANDLE_HOLD, "hold");
}
