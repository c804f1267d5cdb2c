#include "aclnn/aclnn_base.h"
#include "exec/aclnn/descriptors.h"
#include "plan/arguments.h"
#include "runtime/entry.h"

/* Under handles_lock. */
static Status peek_shape(const aclIntArray *handle, DType dtype, Shape *shape) {
    Object *object = NULL;
    TRY(handle_peek(handle, HANDLE_INT_ARRAY, "tensorShape", &object));
    const ArrayObject *array = (ArrayObject *)object;
    IntArray dims = {(const void *)array->items, (int64_t)array->count};
    return read_shape(dims, dtype, "tensorShape", shape);
}

aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray *tensorShape, aclDataType dataType,
                                             uint64_t *weightTensorSize) {
    ENTER();
    REQUIRE_ARGUMENT(weightTensorSize);
    DType dtype = dtype_from_acl(dataType);
    if (dtype == DT_NONE) {
        return INVALID("dataType is %d; use a type of whole bytes, such as ACL_FLOAT16", dataType);
    }
    Shape shape;
    handles_lock();
    Status status = peek_shape(tensorShape, dtype, &shape);
    handles_unlock();
    TRY(status);
    *weightTensorSize = (uint64_t)(shape_count(&shape) * dtype_size(dtype));
    return ACL_SUCCESS;
}
