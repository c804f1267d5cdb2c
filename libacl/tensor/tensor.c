#include "tensor/tensor.h"

#include "base/util.h"

void tensor_set_shape(Tensor *tensor, const Shape *shape) {
    tensor->shape = *shape;
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = stride;
        stride *= max_i64(shape->dims[axis], 1);
    }
}

bool tensor_is_contiguous(const Tensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->dims[axis] != 1 && tensor->strides[axis] != stride) {
            return tensor_count(tensor) == 0;
        }
        stride *= tensor->dims[axis];
    }
    return true;
}

Extent tensor_extent(const Tensor *tensor) {
    int64_t lowest = 0, highest = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] == 0) {
            return (Extent){0, 0};
        }
        int64_t reach = (tensor->dims[axis] - 1) * tensor->strides[axis];
        lowest += min_i64(reach, 0);
        highest += max_i64(reach, 0);
    }
    int size = dtype_size(tensor->dtype);
    return (Extent){lowest * size, (highest + 1) * size};
}

/* `weak` decides only if it is of a higher category. */
static DType promote_by_category(DType strong, DType weak) {
    if (strong == DT_NONE || weak == DT_NONE) {
        return dtype_promote(strong, weak);
    }
    if (dtype_category(weak) <= dtype_category(strong)) {
        return strong;
    }
    return dtype_category(strong) == CATEGORY_FLOAT ? dtype_promote(strong, DT_C64) : weak;
}

DType result_dtype(const Tensor *const *operands, int count) {
    static const DType default_of[] = {DT_BOOL, DT_I64, DT_F32, DT_C64};
    DType ranked = DT_NONE, rank_zero = DT_NONE, scalars = DT_NONE;
    for (int i = 0; i < count; i++) {
        const Tensor *operand = operands[i];
        if (operand->rank > 0) {
            ranked = dtype_promote(ranked, operand->dtype);
        } else if (operand->state != TENSOR_SCALAR) {
            rank_zero = dtype_promote(rank_zero, operand->dtype);
        } else {
            scalars = dtype_promote(scalars, default_of[dtype_category(operand->dtype)]);
        }
    }
    return promote_by_category(ranked, promote_by_category(rank_zero, scalars));
}
