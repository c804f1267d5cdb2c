#include "exec/aclnn/two_phase.h"

#include "base/float_mode.h"
#include "check/check.h"
#include "exec/aclnn/capture.h"
#include "exec/aclnn/descriptors.h"
#include "exec/aclnn/judge.h"
#include "exec/guards.h"
#include "exec/launch.h"
#include "exec/lending.h"
#include "exec/planning.h"
#include "plan/dynamic.h"
#include "runtime/entry.h"
#include "runtime/synchronize.h"

static Status settle_pending_outputs(const Executor *executor) {
    for (int64_t i = 0; i < executor->binding_count; i++) {
        const Binding *binding = &executor->bindings[i];
        if (binding->is_pending && binding->view->state == TENSOR_PENDING) {
            return INVALID("%s is a pending tensor, but the other arguments do not give its shape; "
                           "pass an allocated one",
                           binding->view->name);
        }
    }
    for (int64_t i = 0; i < executor->binding_count; i++) {
        if (executor->bindings[i].is_pending) {
            binding_measure(&executor->bindings[i]);
            tensor_object_settle(executor->bindings[i].descriptor, executor->bindings[i].view);
        }
    }
    return ACL_SUCCESS;
}

static Status build_executor(const Operator *op, Argument *arguments, Executor **executor) {
    IN_DEFAULT_FLOAT_MODE();
    TRY(judging ? aclnn_judge(op, arguments) : ACL_SUCCESS);
    TRY(capture_arguments(op, arguments, executor));
    TRY(executor_plan(*executor, arguments));
    return settle_pending_outputs(*executor);
}

Status aclnn_plan_with_margin(const char *call, const Operator *op, Argument *arguments,
                              WorkspaceMargin *margin, uint64_t *workspaceSize,
                              aclOpExecutor **executor) {
    TRY(enter_call(call));
    TRY(guards_require_launching());
    REQUIRE_ARGUMENT(workspaceSize);
    REQUIRE_ARGUMENT(executor);
    Executor *built = NULL;
    Status status = build_executor(op, arguments, &built);
    int64_t more = 0;
    if (status == ACL_SUCCESS && margin != NULL) {
        status = margin(arguments, &more);
    }
    if (status != ACL_SUCCESS) {
        if (built != NULL) {
            object_release(&built->object);
        }
        return status;
    }
    if (checking) {
        built->planned_at = site_capture();
        built->next_block = check_next_block();
    }
    built->borrows_workspace = margin == NULL && lending_suits(built);
    uint64_t size = (uint64_t)saturating_add(executor_workspace_size(built), more);
    void *handle = NULL;
    TRY(handle_publish(&built->object, HANDLE_EXECUTOR, &handle));
    *workspaceSize = size;
    *executor = handle;
    return ACL_SUCCESS;
}

Status aclnn_plan(const char *call, const Operator *op, Argument *arguments,
                  uint64_t *workspaceSize, aclOpExecutor **executor) {
    return aclnn_plan_with_margin(call, op, arguments, NULL, workspaceSize, executor);
}

static Status settle_dynamic_outputs(const Executor *executor, aclrtStream stream) {
    TRY(stream_synchronize(stream, NEVER));
    for (const DynamicOutput *output = executor->plan.dynamic_outputs; output != NULL;
         output = output->next) {
        const Binding *binding = &executor->bindings[output->result.place.slot - SLOT_ARGUMENTS];
        tensor_object_settle(binding->descriptor, &output->result);
    }
    return ACL_SUCCESS;
}

static Status launch(const Operator *op, void *workspace, uint64_t workspaceSize,
                     aclOpExecutor *executor, aclrtStream stream) {
    TRY(enter_runtime_call(op->name));
    Object *object = NULL;
    TRY(handle_acquire(executor, HANDLE_EXECUTOR, "executor", &object));
    Executor *planned = (Executor *)object;
    Status status = planned->op == op ? executor_launch(planned, workspace, workspaceSize, stream)
                                      : INVALID("executor came from %s; launch it with %s",
                                                planned->op->planning_call, planned->op->name);
    if (status != ACL_SUCCESS && checking) {
        check_handle_excused(executor);
    }
    /* The work is queued, so it is no failure if another thread destroyed the handle first. */
    if (status == ACL_SUCCESS && !atomic_load(&planned->is_repeatable)) {
        handle_destroy(executor, HANDLE_EXECUTOR, "executor");
    }
    if (status == ACL_SUCCESS && op->is_dynamic) {
        status = settle_dynamic_outputs(planned, stream);
    }
    object_release(object);
    return status;
}

Status aclnn_launch(const Operator *op, void *workspace, uint64_t workspaceSize,
                    aclOpExecutor *executor, aclrtStream stream) {
    Status status = launch(op, workspace, workspaceSize, executor, stream);
    return status == ACL_SUCCESS ? status : guards_offer_failure(status);
}
