/* The objects behind aclTensor, aclScalar, array and list handles. */
#pragma once

#include "base/handles.h"
#include "tensor/tensor.h"

/* Operators change the shape of pending and dynamic outputs, so it is read under handles_lock. */
typedef struct TensorObject {
    Object object;
    DType dtype;
    aclFormat format;
    bool is_pending;
    uintptr_t data;
    int64_t offset;
    uint64_t rank, storage_rank;
    int64_t *dims, *strides; /* with room for at least MAX_RANK */
    int64_t storage_dims[];
} TensorObject;

typedef struct ScalarObject {
    Object object;
    Scalar scalar;
} ScalarObject;

/* An array of numbers, or a list of handles. */
typedef struct ArrayObject {
    Object object;
    uint64_t count;
    _Alignas(8) char items[];
} ArrayObject;

/* With room for its dimensions, which the caller sets, and no handle yet. */
Status tensor_object_create(aclDataType dataType, uint64_t rank, uint64_t storage_rank,
                            TensorObject **result);

/* Makes the descriptor a contiguous tensor like `result`, if it is still alive. */
void tensor_object_settle(const aclTensor *handle, const Tensor *result);

/* What a create call returns: handle_publish's handle, or null. */
static inline void *handle_or_null(Object *object, HandleKind kind) {
    void *handle = NULL;
    return handle_publish(object, kind, &handle) == ACL_SUCCESS ? handle : NULL;
}

/* For parameters of aclnn calls that must not be null. */
#define REQUIRE_ARGUMENT(pointer)                                                            \
    do {                                                                                     \
        if ((pointer) == NULL) {                                                             \
            return FAIL(ACLNN_ERR_PARAM_NULLPTR, #pointer " is null; pass a valid address"); \
        }                                                                                    \
    } while (0)
