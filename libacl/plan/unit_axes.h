/* Clients without rank-0 tensors, or with one fixed rank, give outputs extra axes in front. */
#pragma once

#include "plan/plan.h"
#include "tensor/view.h"

/* As plan_output, but `out` may have further leading axes of one element, which `view` lacks. */
static inline Status plan_output_past_unit_axes(Plan *plan, Tensor *out, DType dtype,
                                                const Shape *shape, Tensor *view) {
    *view = *out;
    while (view->state == TENSOR_STORED && view->rank > shape->rank && view->dims[0] == 1) {
        *view = view_select(view, 0, 0);
    }
    if (view->state == TENSOR_STORED && shape_equal(&view->shape, shape)) {
        return plan_output(plan, view, dtype, shape);
    }
    TRY(plan_output(plan, out, dtype, shape));
    *view = *out;
    return ACL_SUCCESS;
}
