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

Status plan_maximum(Plan *plan, const MaximumArguments *args) {
    return plan_bounded(plan, MAP_KERNEL(maximum), args->out, TENSORS(args->self, args->other));
}

Status plan_minimum(Plan *plan, const MinimumArguments *args) {
    return plan_bounded(plan, MAP_KERNEL(minimum), args->out, TENSORS(args->self, args->other));
}

Status plan_clamp(Plan *plan, const ClampArguments *args) {
    const Scalar *min = args->min;
    const Scalar *max = args->max;
    if (min == NULL && max == NULL) {
        return INVALID("min and max are both null; give at least one");
    }
    if (min == NULL) {
        return plan_minimum(
            plan, &(MinimumArguments){.self = args->self, .other = max, .out = args->out});
    }
    if (max == NULL) {
        return plan_maximum(
            plan, &(MaximumArguments){.self = args->self, .other = min, .out = args->out});
    }
    return plan_bounded(plan, MAP_KERNEL(clamp), args->out, TENSORS(args->self, min, max));
}
