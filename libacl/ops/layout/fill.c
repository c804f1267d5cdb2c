#include "engines/map/copy.h"
#include "plan/arguments.h"
#include "plans_layout.h"

Status plan_inplace_fill_tensor(Plan *plan, Tensor *self, const Tensor *value) {
    Tensor element;
    TRY(read_one_element(value, &element));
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
