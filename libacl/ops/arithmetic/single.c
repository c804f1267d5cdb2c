/* The plans of single.toml. */
#include "engines/map/map.h"
#include "plans_arithmetic.h"

#include <math.h>

Status plan_single_div(Plan *plan, const SingleDivArguments *args) {
    DType dtype = dtype_promote(result_dtype(TENSORS(args->x1, args->x2)), args->y->dtype);
    return dtype_category(dtype) == CATEGORY_INT
               ? MAP(plan, div_integers, args->y, args->x1, args->x2)
               : MAP(plan, div, args->y, args->x1, args->x2);
}

/* The attribute is a float whatever the tensors hold. */
Status plan_single_muls(Plan *plan, const SingleMulsArguments *args) {
    double value = args->value;
    Tensor *y = args->y;
    if (dtype_category(args->x->dtype) > CATEGORY_INT || dtype_category(y->dtype) > CATEGORY_INT) {
        return MAP(plan, mul, y, args->x, REAL(value));
    }
    if (value != trunc(value) || fabs(value) >= 0x1p63) {
        return INVALID_ARGUMENT("value", "is %g, but y is %s; use a whole number, or a floating y",
                                value, dtype_name(y->dtype));
    }
    return MAP(plan, mul, y, args->x, INTEGER((int64_t)value));
}
