/* The two phases, and the calls on executors. */
#include "exec/aclnn/two_phase.h"

#include "base/float_mode.h"
#include "check/check.h"
#include "exec/aclnn/capture.h"
#include "exec/aclnn/descriptors.h"
#include "exec/guards.h"
#include "plan/dynamic.h"
#include "pyacl/pyacl.h"
#include "runtime/entry.h"
#include "runtime/stream.h"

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
    PlanKey key = {{0}};
    bool is_cached = plan_key_of(op, arguments, &key);
    if (is_cached && (*executor = plan_cache_find(op, &key)) != NULL) {
        return executor_check_memory(*executor);
    }
    IN_DEFAULT_FLOAT_MODE();
    TRY(capture_arguments(op, arguments, executor));
    TRY(executor_plan(*executor, arguments));
    TRY(settle_pending_outputs(*executor));
    /* Whether memory holds a prepared weight can change under the same descriptors. */
    if (is_cached && !(*executor)->has_blocks) {
        plan_cache_keep(*executor, &key);
    }
    return ACL_SUCCESS;
}

Status aclnn_plan(const Operator *op, Argument *arguments, uint64_t *workspaceSize,
                  aclOpExecutor **executor) {
    TRY(enter_call(op->planning_call));
    TRY(guards_require_launching());
    REQUIRE_ARGUMENT(workspaceSize);
    REQUIRE_ARGUMENT(executor);
    Executor *built = NULL;
    Status status = build_executor(op, arguments, &built);
    if (status != ACL_SUCCESS) {
        if (built != NULL) {
            object_release(&built->object);
        }
        return status;
    }
    if (checking) {
        built->planned_at = site_capture();
    }
    uint64_t size = (uint64_t)built->plan.workspace_size;
    void *handle = NULL;
    TRY(handle_publish(&built->object, HANDLE_EXECUTOR, &handle));
    *workspaceSize = size;
    *executor = handle;
    return ACL_SUCCESS;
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
    if (status == ACL_SUCCESS && !atomic_load(&planned->is_repeatable) &&
        handle_destroy(executor, HANDLE_EXECUTOR, "executor") == ACL_SUCCESS) {
        atomic_store_explicit(&planned->is_spent, !atomic_load(&planned->was_rebound),
                              memory_order_release);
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

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor) {
    ENTER();
    Object *object = NULL;
    TRY(handle_acquire(executor, HANDLE_EXECUTOR, "executor", &object));
    atomic_store(&((Executor *)object)->is_repeatable, true);
    object_release(object);
    return ACL_SUCCESS;
}

/* Under handles_lock. */
static Status rebind(const aclOpExecutor *handle, size_t index, const aclTensor *tensor,
                     const void *addr) {
    Object *object = NULL, *descriptor = NULL;
    TRY(handle_peek(handle, HANDLE_EXECUTOR, "executor", &object));
    TRY(handle_peek(tensor, HANDLE_TENSOR, "tensor", &descriptor));
    Executor *executor = (Executor *)object;
    if (index >= (size_t)executor->binding_count) {
        return INVALID("index is %zu, but this %s has %" PRId64 " tensors; count them from 0",
                       index, executor->op->name, executor->binding_count);
    }
    if (executor->bindings[index].view == NULL) {
        return INVALID("index is %zu, which was a null tensor for %s; plan again with that tensor",
                       index, executor->op->planning_call);
    }
    atomic_store(&executor->was_rebound, true);
    atomic_store(&executor->bindings[index].address, (uintptr_t)addr);
    ((TensorObject *)descriptor)->data = (uintptr_t)addr;
    return ACL_SUCCESS;
}

static Status set_tensor_address(const char *call, const aclOpExecutor *executor, size_t index,
                                 const aclTensor *tensor, const void *addr) {
    TRY(enter_call(call));
    handles_lock();
    Status status = rebind(executor, index, tensor, addr);
    handles_unlock();
    return status;
}

aclnnStatus aclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr) {
    return set_tensor_address(__func__, executor, index, tensor, addr);
}

aclnnStatus AclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr) {
    return set_tensor_address(__func__, executor, index, tensor, addr);
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor) {
    ENTER();
    return handle_destroy(executor, HANDLE_EXECUTOR, "executor");
}

const char *pyaclGetOperatorName(size_t index) {
    return index < aclnn_operator_count ? aclnn_operator_names[index] : NULL;
}
