#include "ops/copy.h"
#include "plans_layout.h"

Status plan_inplace_fill_tensor(Plan *plan, Tensor *self, const Tensor *value) {
    if (tensor_count(value) != 1) {
        return INVALID("value has the shape %s; give it one element", SHAPE_TEXT(&value->shape));
    }
    Tensor element = *value;
    element.rank = 0;
    return plan_copy(plan, &element, self);
}

/* As bytes, which also serves the types that no number can be cast to. */
Status plan_inplace_zero(Plan *plan, Tensor *self) {
    if (self->state == TENSOR_PENDING) {
        return INVALID("self is a pending tensor; pass an allocated one");
    }
    Tensor zero;
    TRY(plan_constant(plan, &zero, self->dtype, SCALAR_SHAPE, (const double[2]){0}));
    return plan_copy(plan, &zero, self);
}
