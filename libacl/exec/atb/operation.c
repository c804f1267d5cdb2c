#include "exec/atb/operation.h"

#include "base/alloc.h"
#include "base/output.h"
#include "exec/aclnn/descriptors.h"
#include "exec/atb/capture.h"
#include "exec/launch.h"
#include "runtime/entry.h"
#include "runtime/submit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct AtbOperation {
    AtbObject object;
    AtbSetting setting;          /* of no kind, if a C function made it */
    _Atomic(Executor *) planned; /* by a C function, and not launched yet */
    _Atomic(aclrtStream) stream; /* the context's, when it was last planned */
};

/* What this thread planned last. torch_npu's task queue may launch on another thread, by which time
 * the context has another stream. */
static _Thread_local struct {
    const AtbOperation *operation;
    bool has_failed;
} last_planned;

static Status begin_planning(AtbOperation *operation, AtbContext *context) {
    aclrtStream stream = NULL;
    last_planned.operation = operation;
    TRY(atb_context_stream(context, &stream));
    operation->stream = stream;
    return ACL_SUCCESS;
}

static Status find_stream(AtbOperation *operation, AtbContext *context, aclrtStream *stream) {
    TRY(atb_context_stream(context, stream));
    aclrtStream planned = operation->stream;
    *stream = last_planned.operation != operation && planned != NULL ? planned : *stream;
    return ACL_SUCCESS;
}

static Status launch(Executor *executor, void *workspace, uint64_t size, aclrtStream stream) {
    Status status = executor_launch(executor, workspace, size, stream);
    object_release(&executor->object);
    return status;
}

/* Each of Setup and Execute plans for itself, so that threads can share an operation. */
static Status plan_pack(const AtbOperation *operation, const AtbPack *variantPack, bool is_setup,
                        Executor **executor) {
    if (operation->setting.kind == NULL) {
        return INVALID("a C function made this operation; launch it with that function's partner");
    }
    REQUIRE_ARGUMENT(variantPack);
    const Operator *op = NULL;
    Argument arguments[ATB_MAX_PARAMETERS];
    TRY(atb_unpack(&operation->setting, variantPack, &op, arguments));
    return atb_plan(op, arguments, is_setup, executor);
}

static const char *name_of(const AtbOperation *operation) {
    return operation->setting.kind != NULL ? atb_kind_name(operation->setting.kind) : "Operation";
}

static Status measure(AtbOperation *operation, const AtbPack *pack, uint64_t *workspaceSize,
                      AtbContext *context) {
    TRY(enter_call(name_of(operation)));
    TRY(begin_planning(operation, context));
    REQUIRE_ARGUMENT(workspaceSize);
    Executor *executor = NULL;
    TRY(plan_pack(operation, pack, true, &executor));
    *workspaceSize = (uint64_t)executor->plan.workspace_size;
    object_release(&executor->object);
    return ACL_SUCCESS;
}

static Status setup(AtbOperation *operation, const AtbPack *pack, uint64_t *workspaceSize,
                    AtbContext *context) {
    set_current_call("atb::Operation::Setup");
    TRY(atb_acquire(operation, &atb_operation_class, "operation"));
    Status status = measure(operation, pack, workspaceSize, context);
    last_planned.operation = operation;
    last_planned.has_failed = status != ACL_SUCCESS;
    atb_release(operation);
    return status;
}

typedef struct Refusal {
    Task task;
    Fault fault;
} Refusal;

static Status run_refusal(Task *task) {
    return fault_raise(&((Refusal *)task)->fault);
}

static void dispose_refusal(Task *task) {
    alloc_free(task);
}

/* torch_npu drops the status of Execute, so the stream fails too, where the work would have run. */
static Status fail_stream(aclrtStream stream, Status status) {
    Fault fault;
    fault_capture(&fault, status);
    Refusal *refusal = alloc_bytes(sizeof *refusal);
    if (refusal != NULL) {
        *refusal = (Refusal){
            {.run = run_refusal, .dispose = dispose_refusal, .call = current_call()}, fault};
    }
    if (refusal == NULL || stream_submit(stream, &refusal->task) != ACL_SUCCESS) {
        alloc_free(refusal);
        output_tell("pyacl: %s\n", fault.message);
    }
    return fault_raise(&fault);
}

static Status plan_and_launch(AtbOperation *operation, const AtbPack *pack, void *workspace,
                              uint64_t workspaceSize, aclrtStream stream) {
    TRY(enter_runtime_call(name_of(operation)));
    Executor *executor = NULL;
    TRY(plan_pack(operation, pack, false, &executor));
    return launch(executor, workspace, workspaceSize, stream);
}

static Status execute(AtbOperation *operation, const AtbPack *pack, void *workspace,
                      uint64_t workspaceSize, AtbContext *context) {
    set_current_call("atb::Operation::Execute");
    TRY(atb_acquire(operation, &atb_operation_class, "operation"));
    aclrtStream stream = NULL;
    Status status = find_stream(operation, context, &stream);
    if (status == ACL_SUCCESS) {
        status = plan_and_launch(operation, pack, workspace, workspaceSize, stream);
        status = status == ACL_SUCCESS ? status : fail_stream(stream, status);
    }
    atb_release(operation);
    return status;
}

/* The caller frees it with operator delete, which is free unless the program has replaced it. */
static CxxString cxx_string(const char *text, const char *end) {
    void *(*allocate)(size_t) = NULL;
    *(void **)&allocate = dlsym(RTLD_DEFAULT, "_Znwm");
    size_t length = (size_t)snprintf(NULL, 0, "%s%s", text, end);
    char *copy = (allocate != NULL ? allocate : malloc)(length + 1);
    if (copy == NULL) {
        return (CxxString){0};
    }
    snprintf(copy, length + 1, "%s%s", text, end);
    return (CxxString){copy, length, length, 0};
}

/* All that torch_npu shows of a failed Setup is this name, so then it is the whole message. */
static CxxString get_name(AtbOperation *operation) {
    if (last_planned.operation == operation && last_planned.has_failed) {
        return cxx_string(recent_message(), ":");
    }
    const char *name = "";
    if (atb_acquire(operation, &atb_operation_class, "operation") == ACL_SUCCESS) {
        name = name_of(operation);
        atb_release(operation);
    }
    return cxx_string(name, "");
}

static void replace_planned(AtbOperation *operation, Executor *executor) {
    Executor *earlier = atomic_exchange(&operation->planned, executor);
    if (earlier != NULL) {
        object_release(&earlier->object);
    }
}

static void destroy_operation(Object *object) {
    AtbOperation *operation = ATB_OBJECT(object);
    replace_planned(operation, NULL);
    alloc_free(operation);
}

#define UNKNOWN ((Method)atb_unknown_method)

static const Method methods[] = {UNKNOWN, UNKNOWN, (Method)get_name, UNKNOWN,
                                 UNKNOWN, UNKNOWN, (Method)setup,    (Method)execute};

const AtbClass atb_operation_class = {"atb::Operation", methods, sizeof(AtbOperation),
                                      destroy_operation};

Status atb_operation_create(const AtbKind *kind, const void *param, AtbOperation **operation) {
    TRY(enter_call("atb::CreateOperation"));
    REQUIRE_ARGUMENT(param);
    REQUIRE_ARGUMENT(operation);
    AtbSetting setting = {0};
    TRY(atb_setting_copy(kind, param, &setting));
    *operation = atb_create(&atb_operation_class);
    if (*operation == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    (*operation)->setting = setting;
    return ACL_SUCCESS;
}

static Status told(Status status) {
    if (status != ACL_SUCCESS) {
        output_tell("pyacl: %s\n", recent_message());
    }
    return status;
}

static Status plan_descriptors(const Operator *op, const Argument *given, Executor **executor) {
    AtbTensor tensors[ATB_MAX_PARAMETERS];
    Argument arguments[ATB_MAX_PARAMETERS];
    for (int i = 0; i < op->parameter_count; i++) {
        arguments[i] = given[i];
        if (atb_is_tensor(&op->parameters[i])) {
            TRY(atb_tensor_of(arguments[i].handle, &op->parameters[i], &tensors[i]));
            arguments[i].handle = &tensors[i];
        }
    }
    return atb_plan(op, arguments, true, executor);
}

static Status keep_plan(Executor *executor, AtbOperation **operation, AtbContext *context) {
    AtbOperation *own = *operation != NULL ? *operation : atb_create(&atb_operation_class);
    TRY(own != NULL ? atb_acquire(own, &atb_operation_class, "*operation") : OUT_OF_HOST_MEMORY());
    *operation = own;
    Status status = begin_planning(own, context);
    object_retain(&executor->object);
    replace_planned(own, executor);
    atb_release(own);
    return status;
}

static Status plan_function(const Operator *op, const Argument *arguments, uint64_t *workspaceSize,
                            AtbOperation **operation, AtbContext *context) {
    TRY(enter_call(op->planning_call));
    REQUIRE_ARGUMENT(workspaceSize);
    REQUIRE_ARGUMENT(operation);
    aclrtStream stream = NULL;
    TRY(atb_context_stream(context, &stream));
    Executor *executor = NULL;
    TRY(plan_descriptors(op, arguments, &executor));
    *workspaceSize = (uint64_t)executor->plan.workspace_size;
    Status status = keep_plan(executor, operation, context);
    object_release(&executor->object);
    return status;
}

Status atb_function_plan(const Operator *op, const Argument *arguments, uint64_t *workspaceSize,
                         AtbOperation **operation, AtbContext *context) {
    return told(plan_function(op, arguments, workspaceSize, operation, context));
}

static Status launch_function(const Operator *op, void *workspace, uint64_t workspaceSize,
                              AtbOperation *operation, AtbContext *context) {
    TRY(enter_runtime_call(op->name));
    TRY(atb_acquire(operation, &atb_operation_class, "operation"));
    aclrtStream stream = NULL;
    Status status = find_stream(operation, context, &stream);
    Executor *executor = status == ACL_SUCCESS ? atomic_exchange(&operation->planned, NULL) : NULL;
    atb_release(operation);
    TRY(status);
    if (executor != NULL && executor->op == op) {
        return launch(executor, workspace, workspaceSize, stream);
    }
    if (executor != NULL) {
        object_release(&executor->object);
    }
    return INVALID(
        "operation has no plan for this call; call %sGetWorkspaceSize before each launch",
        op->name);
}

Status atb_function_launch(const Operator *op, void *workspace, uint64_t workspaceSize,
                           AtbOperation *operation, AtbContext *context) {
    return told(launch_function(op, workspace, workspaceSize, operation, context));
}
