#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/arithmetic/abs.h"
#include "plans_logic.h"

Status plan_equal(Plan *plan, const EqualArguments *args) {
    Tensor *out = args->out;
    bool is_scalar = out->state == TENSOR_STORED && out->rank == 0;
    TRY(plan_output(plan, out, DT_BOOL, is_scalar ? SCALAR_SHAPE : SHAPE(1)));
    if (!shape_equal(&args->self->shape, &args->other->shape)) {
        return plan_copy(plan, INTEGER(0), out);
    }
    Tensor same = TEMPORARY, answer = *out;
    answer.rank = 0;
    TRY(MAP(plan, eq, &same, args->self, args->other));
    return plan_reduce(plan, &REDUCTION(min, DT_BOOL, all_axes(&same), false), &same, &answer);
}

Status plan_is_in_scalar_tensor(Plan *plan, const IsInScalarTensorArguments *args) {
    Tensor each = TEMPORARY;
    TRY(plan_map(plan, args->invert ? MAP_KERNEL(ne) : MAP_KERNEL(eq), DT_NONE, &each,
                 TENSORS(args->test_elements, args->element)));
    Reduction all = REDUCTION(min, DT_BOOL, all_axes(&each), false);
    Reduction any = REDUCTION(max, DT_BOOL, all_axes(&each), false);
    return plan_reduce(plan, args->invert ? &all : &any, &each, args->out);
}

/* In separate steps, each of which rounds as PyTorch's does. */
static Status plan_is_near(Plan *plan, DType dtype, const Tensor *self, const Tensor *other,
                           double rtol, double atol, Tensor *near) {
    Tensor difference = TEMPORARY, error = TEMPORARY, scaled = TEMPORARY, allowed = TEMPORARY;
    TRY(MAP_AS(plan, sub, dtype, &difference, self, other));
    TRY(plan_absolute(plan, &difference, &error));
    TRY(MAP_AS(plan, mul, dtype, &scaled, other, REAL(rtol)));
    TRY(plan_absolute(plan, &scaled, &allowed));
    TRY(MAP(plan, add, &allowed, &allowed, REAL(atol)));
    return MAP(plan, finite_and_le, near, &error, &allowed);
}

Status plan_is_close(Plan *plan, const IsCloseArguments *args) {
    const Tensor *self = args->self;
    const Tensor *other = args->other;
    double rtol = args->rtol;
    double atol = args->atol;
    if (!(rtol >= 0 && atol >= 0)) {
        return INVALID("rtol is %g and atol is %g; make both 0 or more", rtol, atol);
    }
    DType dtype = result_dtype(TENSORS(self, other));
    bool is_integer = dtype_category(dtype) <= CATEGORY_INT;
    const MapKernel *equal =
        args->equal_nan && !is_integer ? MAP_KERNEL(eq_or_both_nan) : MAP_KERNEL(eq);
    if (rtol == 0 && atol == 0) {
        return plan_map(plan, equal, dtype, args->out, TENSORS(self, other));
    }
    Tensor same = TEMPORARY, near = TEMPORARY;
    TRY(plan_map(plan, equal, dtype, &same, TENSORS(self, other)));
    TRY(plan_is_near(plan, is_integer ? DT_F32 : dtype, self, other, rtol, atol, &near));
    return MAP(plan, bitwise_or, args->out, &same, &near);
}

Status plan_is_in_tensor_scalar(Plan *plan, const IsInTensorScalarArguments *args) {
    return args->invert ? MAP(plan, ne, args->out, args->elements, args->test_element)
                        : MAP(plan, eq, args->out, args->elements, args->test_element);
}
