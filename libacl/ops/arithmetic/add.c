#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plans_arithmetic.h"

Status plan_add_custom(Plan *plan, const AddCustomArguments *args) {
    const Tensor *x = args->x;
    if (!shape_equal(&x->shape, &args->y->shape)) {
        return INVALID_ARGUMENT("x", "has the shape %s and y has %s; give both the same",
                                SHAPE_TEXT(&x->shape), SHAPE_TEXT(&args->y->shape));
    }
    return MAP_AS(plan, add, x->dtype, args->z, x, args->y);
}

/* `alpha` is a scalar, or a rank-0 tensor in the forms on lists that take it from the device. */
static Status plan_add_scaled(Plan *plan, const Tensor *self, const Tensor *other,
                              const Tensor *alpha, bool negate, Tensor *out) {
    DType dtype = result_dtype(TENSORS(self, other));
    if (alpha->state == TENSOR_SCALAR && scalar_equals(alpha, 1)) {
        return negate ? MAP_AS(plan, sub, dtype, out, self, other)
                      : MAP_AS(plan, add, dtype, out, self, other);
    }
    if (!dtype_can_cast(alpha->dtype, dtype == DT_BOOL ? DT_I64 : dtype)) {
        return INVALID("alpha is a %s number, but the result is %s; give alpha such a type",
                       dtype_name(alpha->dtype), dtype_name(dtype));
    }
    return negate ? MAP_AS(plan, sub_scaled, dtype, out, self, other, alpha)
                  : MAP_AS(plan, add_scaled, dtype, out, self, other, alpha);
}

Status plan_add(Plan *plan, const AddArguments *args) {
    return plan_add_scaled(plan, args->self, args->other, args->alpha, false, args->out);
}

Status plan_add_relu(Plan *plan, const AddArguments *args) {
    Tensor sum = TEMPORARY;
    TRY(plan_add_scaled(plan, args->self, args->other, args->alpha, false, &sum));
    return MAP(plan, relu, args->out, &sum);
}

Status plan_sub(Plan *plan, const SubArguments *args) {
    return plan_add_scaled(plan, args->self, args->other, args->alpha, true, args->out);
}

Status plan_rsub(Plan *plan, const RsubArguments *args) {
    Tensor other = *args->other;
    DType dtype = result_dtype(TENSORS(args->self, &other));
    if (other.rank == 0 && (dtype == DT_F16 || dtype == DT_BF16)) {
        TRY(stage_input(plan, args->other, dtype, &other));
    }
    return plan_add_scaled(plan, &other, args->self, args->alpha, true, args->out);
}
