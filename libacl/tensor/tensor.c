#include "tensor/tensor.h"

void tensor_set_shape(Tensor *tensor, const Shape *shape) {
    tensor->shape = *shape;
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = stride;
        stride *= max_i64(shape->dims[axis], 1);
    }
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
