#include "ops/single/plans.h"

#include "engines/map/map.h"
#include "plan/arguments.h"
#include "plans_layout.h"
#include "plans_reduction.h"

#include <math.h>

Status plan_single_cast(Plan *plan, const Tensor *x, DType dst_type, Tensor *y) {
    if (dst_type != DT_NONE && dst_type != y->dtype) {
        return INVALID("dst_type is %s, but y is %s; make them the same", dtype_name(dst_type),
                       dtype_name(y->dtype));
    }
    return plan_cast(plan, x, y->dtype, y);
}

Status require_no_epsilon(double epsilon) {
    return epsilon == 0 ? ACL_SUCCESS
                        : INVALID("epsilon is %g; give 0, and give it to LpNormUpdateV2", epsilon);
}

Status plan_single_div(Plan *plan, const Tensor *x1, const Tensor *x2, Tensor *y) {
    DType dtype = dtype_promote(result_dtype(TENSORS(x1, x2)), y->dtype);
    return dtype_category(dtype) == CATEGORY_INT ? MAP(plan, div_integers, y, x1, x2)
                                                 : MAP(plan, div, y, x1, x2);
}

static Status check_base(double base) {
    if (base != -1 && !(base > 0)) {
        return INVALID("base is %g; use a positive number, or -1 for e", base);
    }
    return ACL_SUCCESS;
}

/* Results on the way are not rounded to a half type. */
static DType working_dtype(const Tensor *x) {
    return dtype_promote(x->dtype, DT_F32);
}

static Status plan_affine(Plan *plan, const Tensor *x, double scale, double shift, Tensor *result) {
    if (scale == 1 && shift == 0) {
        *result = *x;
        return ACL_SUCCESS;
    }
    *result = TEMPORARY;
    return MAP_AS(plan, add_scaled, working_dtype(x), result, REAL(shift), x, REAL(scale));
}

Status plan_single_exp(Plan *plan, const Tensor *x, double base, double scale, double shift,
                       Tensor *y) {
    Tensor exponent;
    TRY(check_base(base));
    TRY(plan_affine(plan, x, scale, shift, &exponent));
    return base == -1 ? MAP(plan, exp, y, &exponent)
                      : MAP_AS(plan, pow, working_dtype(x), y, REAL(base), &exponent);
}

Status plan_single_log(Plan *plan, const Tensor *x, double base, double scale, double shift,
                       Tensor *y) {
    Tensor argument, natural = TEMPORARY;
    TRY(check_base(base));
    TRY(plan_affine(plan, x, scale, shift, &argument));
    if (base == -1) {
        return MAP(plan, log, y, &argument);
    }
    if (base == 2 || base == 10) {
        return base == 2 ? MAP(plan, log2, y, &argument) : MAP(plan, log10, y, &argument);
    }
    TRY(MAP_AS(plan, log, working_dtype(x), &natural, &argument));
    return MAP(plan, div, y, &natural, REAL(log(base)));
}

/* The attribute is a float whatever the tensors hold. */
Status plan_single_muls(Plan *plan, const Tensor *x, double value, Tensor *y) {
    if (dtype_category(x->dtype) > CATEGORY_INT || dtype_category(y->dtype) > CATEGORY_INT) {
        return MAP(plan, mul, y, x, REAL(value));
    }
    if (value != trunc(value) || fabs(value) >= 0x1p63) {
        return INVALID("value is %g, but y is %s; use a whole number, or a floating y", value,
                       dtype_name(y->dtype));
    }
    return MAP(plan, mul, y, x, INTEGER((int64_t)value));
}

Status plan_single_reduce(Plan *plan, Reducer *reducer, const Tensor *x, IntArray axes,
                          bool keep_dims, Tensor *y) {
    TRY(require_same_dtype(y, x));
    if (axes.count == 0 && shape_equal(&x->shape, &y->shape)) {
        return plan_copy(plan, x, y);
    }
    Tensor total = *y;
    if ((axes.count == 0 || axes.count == x->rank) && tensor_count(y) == 1) {
        total.rank = 0;
        keep_dims = false;
    }
    return reducer(plan, x, axes, keep_dims, x->dtype, &total);
}

Status plan_single_fill(Plan *plan, IntArray dims, const Tensor *value, Tensor *y) {
    Shape shape;
    TRY(read_shape(dims, y->dtype, "dims", &shape));
    /* Clients ask for a rank-0 result with the dims [1]. */
    if (shape_count(&shape) != 1 || tensor_count(y) != 1) {
        TRY(plan_output(plan, y, y->dtype, &shape));
    }
    return plan_inplace_fill_tensor(plan, y, value);
}

Status plan_single_fill_like(Plan *plan, const Tensor *x, int64_t value, Tensor *y) {
    TRY(plan_output(plan, y, y->dtype, &x->shape));
    return plan_copy(plan, INTEGER(value), y);
}

Status plan_single_concat(Plan *plan, TensorList x, int64_t axis, int64_t count, Tensor *y) {
    if (count != -1 && count != x.count) {
        return INVALID("N is %" PRId64 "; set it to the number of tensors, %" PRId64, count,
                       x.count);
    }
    return plan_cat(plan, x, axis, y);
}

Status plan_single_gather(Plan *plan, const Tensor *x, const Tensor *indices, int64_t axis,
                          int64_t batch_dims, Tensor *y) {
    if (batch_dims != 0) {
        return INVALID("batch_dims is %" PRId64 "; only 0 is supported", batch_dims);
    }
    return plan_gather_v2(plan, x, axis, indices, y);
}
