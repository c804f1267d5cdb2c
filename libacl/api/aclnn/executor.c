/* The calls on executors. */
#include "exec/executor.h"
#include "exec/aclnn/descriptors.h"
#include "runtime/entry.h"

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
