#include "exec/peer_operands.h"

#include "exec/guards.h"
#include "runtime/context.h"
#include "runtime/resolve.h"
#include "runtime/submit.h"

/* One input, whose values are only moved. Gives that input, or null. */
static const Binding *source_of_copy(const Executor *executor) {
    const Binding *source = NULL;
    for (int64_t i = 0; i < executor->binding_count; i++) {
        const Binding *binding = &executor->bindings[i];
        if (binding->view != NULL && binding->role == ROLE_IN) {
            if (source != NULL || !binding->is_moved) {
                return NULL;
            }
            source = binding;
        }
    }
    return source;
}

static bool keeps_type(const Executor *executor, const Binding *source) {
    for (int64_t i = 0; i < executor->binding_count; i++) {
        const Tensor *view = executor->bindings[i].view;
        if (view != NULL && view->dtype != source->view->dtype) {
            return false;
        }
    }
    return true;
}

/* The first operand that is on a device other than `device`, or null. */
static const MemoryUse *find_elsewhere(const Executor *executor, const MemoryUse *uses,
                                       int device) {
    for (const MemoryUse *use = uses; use < uses + executor->binding_count; use++) {
        if (memory_device(use) >= 0 && memory_device(use) != device) {
            return use;
        }
    }
    return NULL;
}

static Status require_one_device(const Executor *executor, const MemoryUse *uses) {
    const MemoryUse *first = find_elsewhere(executor, uses, -1);
    const MemoryUse *other =
        first != NULL ? find_elsewhere(executor, uses, memory_device(first)) : NULL;
    if (other == NULL || source_of_copy(executor) != NULL) {
        return ACL_SUCCESS;
    }
    guard_say(&mixed_devices_guard);
    return INVALID("expected all tensors to be on the same device, but %s is on device %d (npu:%d) "
                   "and %s is on device %d (npu:%d); copy one of them to the other's device",
                   first->argument, memory_device(first), memory_device(first), other->argument,
                   memory_device(other), memory_device(other));
}

static Status require_access(const Executor *executor, const MemoryUse *uses, int device) {
    for (const MemoryUse *use = uses; use < uses + executor->binding_count; use++) {
        int home = memory_device(use);
        if (home >= 0 && !device_reaches(device, home)) {
            return INVALID_ARGUMENT(
                use->argument,
                "is on device %d, but the stream is on device %d; copy it there, or "
                "call aclrtDeviceEnablePeerAccess(%d, 0) and order the devices' work",
                home, device, home);
        }
    }
    return ACL_SUCCESS;
}

static Status submit_in_order(const Executor *executor, aclrtStream stream, Task *launch,
                              int device) {
    uint64_t peers = 0;
    for (int64_t i = 0; i < executor->binding_count; i++) {
        int home = memory_device(&launch->uses[i]);
        peers |= home >= 0 && home != device ? (uint64_t)1 << home : 0;
    }
    return stream_submit_among(stream, launch, peers);
}

Status peer_operands_check(const Executor *executor, MemoryUse *uses) {
    size_t count = (size_t)executor->binding_count;
    if (!mixed_devices_guard.is_on) {
        return memory_check(uses, count, ACLNN_ERR_PARAM_INVALID);
    }
    TRY(memory_resolve(uses, count, ACLNN_ERR_PARAM_INVALID));
    Status status = require_one_device(executor, uses);
    memory_release(uses, count);
    return status;
}

Status peer_operands_submit(const Executor *executor, aclrtStream stream, Task *launch) {
    int device = 0;
    if (device_current(&device) != ACL_SUCCESS ||
        find_elsewhere(executor, launch->uses, device) == NULL) {
        return stream_submit(stream, launch);
    }
    if (!peer_order_guard.is_on) {
        TRY(require_access(executor, launch->uses, device));
        return stream_submit(stream, launch);
    }
    const Binding *source = source_of_copy(executor);
    if (source == NULL || !keeps_type(executor, source)) {
        guard_say(&peer_order_guard);
    }
    return submit_in_order(executor, stream, launch, device);
}
