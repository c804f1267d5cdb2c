#include "ops/map.h"
#include "plans_extrema.h"

/* A scalar bound would otherwise wrap. As in PyTorch, uint8 also takes its values' negatives. */
static Status check_bound(const Tensor *bound, DType dtype) {
    if (bound->state != TENSOR_SCALAR || dtype_category(dtype) != CATEGORY_INT || dtype == DT_I64) {
        return ACL_SUCCESS;
    }
    int64_t highest = dtype == DT_U8 ? UINT8_MAX : INT64_MAX >> (64 - 8 * dtype_size(dtype));
    int64_t lowest = dtype == DT_U8 ? -highest : -highest - 1;
    if (bound->value.integer < lowest || bound->value.integer > highest) {
        return INVALID("%s is %" PRId64 ", which %s cannot hold; give self a wider type",
                       bound->name, bound->value.integer, dtype_name(dtype));
    }
    return ACL_SUCCESS;
}

/* The operands are a tensor and then its bounds. */
static Status plan_bounded(Plan *plan, const MapKernel *kernel, Tensor *out,
                           const Tensor *const *operands, int count) {
    DType dtype = result_dtype(operands, count);
    for (int i = 1; i < count; i++) {
        TRY(check_bound(operands[i], dtype));
    }
    return plan_map(plan, kernel, dtype, out, operands, count);
}

Status plan_maximum(Plan *plan, const Tensor *self, const Tensor *other, Tensor *out) {
    return plan_bounded(plan, MAP_KERNEL(maximum), out, TENSORS(self, other));
}

Status plan_minimum(Plan *plan, const Tensor *self, const Tensor *other, Tensor *out) {
    return plan_bounded(plan, MAP_KERNEL(minimum), out, TENSORS(self, other));
}

Status plan_clamp(Plan *plan, const Tensor *self, const Scalar *min, const Scalar *max,
                  Tensor *out) {
    if (min == NULL && max == NULL) {
        return INVALID("min and max are both null; give at least one");
    }
    if (min == NULL) {
        return plan_minimum(plan, self, max, out);
    }
    if (max == NULL) {
        return plan_maximum(plan, self, min, out);
    }
    return plan_bounded(plan, MAP_KERNEL(clamp), out, TENSORS(self, min, max));
}
