#include "exec/aclnn/descriptors.h"

#include "base/alloc.h"

#include <string.h>

Status tensor_object_create(aclDataType dataType, uint64_t rank, uint64_t storage_rank,
                            TensorObject **result) {
    DType dtype = dtype_of_descriptor(dataType);
    if (dtype == DT_NONE && dataType != ACL_DT_UNDEFINED) {
        return INVALID("dataType is %d; use a type that tensors can have, such as ACL_FLOAT",
                       dataType);
    }
    size_t room = rank > MAX_RANK ? rank : MAX_RANK;
    TensorObject *tensor =
        alloc_bytes(sizeof *tensor + (storage_rank + 2 * room) * sizeof(int64_t));
    if (tensor == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *tensor = (TensorObject){.dtype = dtype, .rank = rank, .storage_rank = storage_rank};
    object_init(&tensor->object, object_free);
    tensor->dims = tensor->storage_dims + storage_rank;
    tensor->strides = tensor->dims + room;
    *result = tensor;
    return ACL_SUCCESS;
}

void tensor_object_settle(const aclTensor *handle, const Tensor *result) {
    Object *object = NULL;
    handles_lock();
    if (handle_peek(handle, HANDLE_TENSOR, result->name, &object) == ACL_SUCCESS) {
        TensorObject *tensor = (TensorObject *)object;
        tensor->is_pending = false;
        tensor->dtype = result->dtype;
        tensor->rank = (uint64_t)result->rank;
        memcpy(tensor->dims, result->dims, tensor->rank * sizeof(int64_t));
        memcpy(tensor->strides, result->strides, tensor->rank * sizeof(int64_t));
    }
    handles_unlock();
}
