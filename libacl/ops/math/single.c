/* The plans of single.toml. */
#include "engines/map/map.h"
#include "plans_math.h"

#include <math.h>

static Status check_base(double base) {
    if (base != -1 && !(base > 0)) {
        return INVALID_ARGUMENT("base", "is %g; use a positive number, or -1 for e", base);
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

Status plan_single_exp(Plan *plan, const SingleExpArguments *args) {
    Tensor exponent;
    TRY(check_base(args->base));
    TRY(plan_affine(plan, args->x, args->scale, args->shift, &exponent));
    return args->base == -1
               ? MAP(plan, exp, args->y, &exponent)
               : MAP_AS(plan, pow, working_dtype(args->x), args->y, REAL(args->base), &exponent);
}

Status plan_single_log(Plan *plan, const SingleLogArguments *args) {
    double base = args->base;
    Tensor *y = args->y;
    Tensor argument, natural = TEMPORARY;
    TRY(check_base(base));
    TRY(plan_affine(plan, args->x, args->scale, args->shift, &argument));
    if (base == -1) {
        return MAP(plan, log, y, &argument);
    }
    if (base == 2 || base == 10) {
        return base == 2 ? MAP(plan, log2, y, &argument) : MAP(plan, log10, y, &argument);
    }
    TRY(MAP_AS(plan, log, working_dtype(args->x), &natural, &argument));
    return MAP(plan, div, y, &natural, REAL(log(base)));
}
