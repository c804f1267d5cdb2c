#include "ops/single/formats.h"

#include "engines/map/relayout.h"
#include "plan/arguments.h"
#include "tensor/layout.h"

Status plan_single_identity(Plan *plan, const Tensor *x, Tensor *y) {
    TRY(require_same_dtype(y, x));
    Tensor result = *y;
    /* torch_npu gives y the shape of whichever view it holds of the storage. */
    if (y->layout.kind == LAYOUT_STRIDED && tensor_is_contiguous(y) &&
        tensor_count(y) == tensor_count(x)) {
        tensor_set_shape(&result, &x->shape);
    }
    TRY(require_shape(&result, &x->shape));
    return plan_relayout(plan, x, &result);
}

Status plan_single_trans_data(Plan *plan, const Tensor *x, int64_t groups, Tensor *y) {
    if (groups != 1) {
        return INVALID("groups is %" PRId64 "; only 1 is supported", groups);
    }
    TRY(require_same_dtype(y, x));
    Tensor result = *y;
    if (y->layout.kind == LAYOUT_STRIDED) {
        view_in_format(y, x->format, &result);
    }
    TRY(require_shape(&result, &x->shape));
    return plan_relayout(plan, x, &result);
}
