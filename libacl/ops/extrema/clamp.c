#include "engines/map/map.h"
#include "plan/arguments.h"
#include "plans_extrema.h"

/* The operands are a tensor and then its bounds. */
static Status plan_bounded(Plan *plan, const MapKernel *kernel, Tensor *out,
                           const Tensor *const *operands, int count) {
    DType dtype = result_dtype(operands, count);
    for (int i = 1; i < count; i++) {
        TRY(require_fits(operands[i], dtype));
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
