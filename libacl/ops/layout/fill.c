#include "engines/map/copy.h"
#include "plan/arguments.h"
#include "plans_layout.h"

Status plan_inplace_fill_tensor(Plan *plan, const InplaceFillTensorArguments *args) {
    Tensor element;
    TRY(read_one_element(args->value, &element));
    return plan_copy(plan, &element, args->self);
}

/* As bytes, which also serves the types that no number can be cast to. */
Status plan_inplace_zero(Plan *plan, const InplaceZeroArguments *args) {
    if (args->self->state == TENSOR_PENDING) {
        return INVALID("self is a pending tensor; pass an allocated one");
    }
    Tensor zero;
    TRY(plan_constant(plan, &zero, args->self->dtype, SCALAR_SHAPE, (const double[2]){0}));
    return plan_copy(plan, &zero, args->self);
}

Status plan_inplace_copy(Plan *plan, const InplaceCopyArguments *args) {
    return plan_copy(plan, args->src, args->self);
}
