#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "plans_arithmetic.h"
#include "plans_logic.h"

Status plan_equal(Plan *plan, const Tensor *self, const Tensor *other, Tensor *out) {
    bool is_scalar = out->state == TENSOR_STORED && out->rank == 0;
    TRY(plan_output(plan, out, DT_BOOL, is_scalar ? SCALAR_SHAPE : SHAPE(1)));
    if (!shape_equal(&self->shape, &other->shape)) {
        return plan_copy(plan, INTEGER(0), out);
    }
    Tensor same = TEMPORARY, answer = *out;
    answer.rank = 0;
    TRY(MAP(plan, eq, &same, self, other));
    return plan_reduce(plan, &REDUCTION(min, DT_BOOL, all_axes(&same), false), &same, &answer);
}

Status plan_is_in_scalar_tensor(Plan *plan, const Scalar *element, const Tensor *test_elements,
                                bool assume_unique, bool invert, Tensor *out) {
    (void)assume_unique;
    Tensor each = TEMPORARY;
    TRY(plan_map(plan, invert ? MAP_KERNEL(ne) : MAP_KERNEL(eq), DT_NONE, &each,
                 TENSORS(test_elements, element)));
    Reduction all = REDUCTION(min, DT_BOOL, all_axes(&each), false);
    Reduction any = REDUCTION(max, DT_BOOL, all_axes(&each), false);
    return plan_reduce(plan, invert ? &all : &any, &each, out);
}

/* In separate steps, each of which rounds as PyTorch's does. */
static Status plan_is_near(Plan *plan, DType dtype, const Tensor *self, const Tensor *other,
                           double rtol, double atol, Tensor *near) {
    Tensor difference = TEMPORARY, error = TEMPORARY, scaled = TEMPORARY, allowed = TEMPORARY;
    TRY(MAP_AS(plan, sub, dtype, &difference, self, other));
    TRY(plan_abs(plan, &difference, &error));
    TRY(MAP_AS(plan, mul, dtype, &scaled, other, REAL(rtol)));
    TRY(plan_abs(plan, &scaled, &allowed));
    TRY(MAP(plan, add, &allowed, &allowed, REAL(atol)));
    return MAP(plan, finite_and_le, near, &error, &allowed);
}

Status plan_is_close(Plan *plan, const Tensor *self, const Tensor *other, double rtol, double atol,
                     bool equal_nan, Tensor *out) {
    if (!(rtol >= 0 && atol >= 0)) {
        return INVALID("rtol is %g and atol is %g; make both 0 or more", rtol, atol);
    }
    DType dtype = result_dtype(TENSORS(self, other));
    bool is_integer = dtype_category(dtype) <= CATEGORY_INT;
    const MapKernel *equal = equal_nan && !is_integer ? MAP_KERNEL(eq_or_both_nan) : MAP_KERNEL(eq);
    if (rtol == 0 && atol == 0) {
        return plan_map(plan, equal, dtype, out, TENSORS(self, other));
    }
    Tensor same = TEMPORARY, near = TEMPORARY;
    TRY(plan_map(plan, equal, dtype, &same, TENSORS(self, other)));
    TRY(plan_is_near(plan, is_integer ? DT_F32 : dtype, self, other, rtol, atol, &near));
    return MAP(plan, bitwise_or, out, &same, &near);
}
