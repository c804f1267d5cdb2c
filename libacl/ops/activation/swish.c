/* SiLU with a slope inside its sigmoid. */
#include "engines/map/map.h"
#include "plans_activation.h"

static Status plan_scaled(Plan *plan, const Tensor *x, double scale, Tensor *scaled) {
    *scaled = TEMPORARY;
    return MAP_AS(plan, mul, dtype_promote(x->dtype, DT_F32), scaled, x, REAL(scale));
}

Status plan_single_swish(Plan *plan, const SingleSwishArguments *args) {
    if (args->scale == 1) {
        return MAP(plan, silu, args->y, args->x);
    }
    Tensor gate;
    TRY(plan_scaled(plan, args->x, args->scale, &gate));
    TRY(MAP(plan, sigmoid, &gate, &gate));
    return MAP(plan, mul, args->y, args->x, &gate);
}

Status plan_single_swish_grad(Plan *plan, const SingleSwishGradArguments *args) {
    Tensor x = *args->x;
    if (args->scale != 1) {
        TRY(plan_scaled(plan, args->x, args->scale, &x));
    }
    return MAP(plan, silu_backward, args->y, args->grad, &x);
}
