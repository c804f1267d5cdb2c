#include "engines/map/map.h"
#include "plans_optimizer.h"

/* `value` has no say in the result's type. */
static Status plan_accumulate(Plan *plan, const MapKernel *kernel, Tensor *out,
                              const Tensor *const *operands, int count) {
    const Tensor *value = operands[count - 1];
    DType dtype = result_dtype(operands, count - 1);
    if (dtype_category(value->dtype) == CATEGORY_COMPLEX && !dtype_can_cast(value->dtype, dtype)) {
        return INVALID("%s is complex, but the result is %s; give a real number", value->name,
                       dtype_name(dtype));
    }
    return plan_map(plan, kernel, dtype, out, operands, count);
}

Status plan_addcmul(Plan *plan, const AddcmulArguments *args) {
    return plan_accumulate(plan, MAP_KERNEL(addcmul), args->out,
                           TENSORS(args->self, args->tensor1, args->tensor2, args->value));
}

Status plan_addcdiv(Plan *plan, const AddcdivArguments *args) {
    return plan_accumulate(plan, MAP_KERNEL(addcdiv), args->out,
                           TENSORS(args->self, args->tensor1, args->tensor2, args->value));
}

Status plan_foreach_copy(Plan *plan, const ForeachCopyArguments *args) {
    Tensor *out = args->out;
    TRY(plan_output(plan, out, out->dtype != DT_NONE ? out->dtype : args->self->dtype,
                    &args->self->shape));
    return plan_copy(plan, args->self, out);
}

Status plan_foreach_zero_inplace(Plan *plan, const ForeachZeroInplaceArguments *args) {
    return plan_copy(plan, INTEGER(0), args->self);
}
