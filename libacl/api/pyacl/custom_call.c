/* What a user's check or kernel can ask. */
#include "base/float_mode.h"
#include "exec/custom/call.h"
#include "plan/arguments.h"
#include "pool/pool.h"
#include "runtime/entry.h"
#include "runtime/queue.h"

/* A refusal fails the call too, so that it is not lost if the user ignores the status. */
static Status pass_on(Call *call, Status status) {
    if (status == ACL_SUCCESS) {
        return status;
    }
    return call_fail(call, recent_text(), recent_cause());
}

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
    return call_fail(own, text != NULL ? text : "the operator failed, and gave no reason",
                     (Cause){0});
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
    name = parameter->name; /* which outlives a refusal */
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
