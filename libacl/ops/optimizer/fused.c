/* Whole steps of an optimiser. Half types are computed in float32, and rounded once. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_optimizer.h"

/* `tensor` itself, with any strides, unless it needs a wider type. */
static Status widen(Plan *plan, const Tensor *tensor, const Tensor *model, Tensor *wide) {
    TRY(require_shape(tensor, &model->shape));
    DType dtype = dtype_promote(model->dtype, DT_F32);
    *wide = *tensor;
    return tensor->dtype == dtype ? ACL_SUCCESS : stage_input(plan, tensor, dtype, wide);
}

/* 1 - beta ^ steps. */
static Status plan_correction(Plan *plan, double beta, const Tensor *steps, Tensor *correction) {
    TRY(MAP_AS(plan, pow, DT_F64, correction, REAL(beta), steps));
    return MAP(plan, sub, correction, REAL(1), correction);
}

/* Folds both bias corrections into the rate and into eps. */
static Status plan_adam_factors(Plan *plan, const Tensor *step, double lr, double beta1,
                                double beta2, double eps, Tensor *rate, Tensor *guard) {
    Tensor before, steps = TEMPORARY, first = TEMPORARY, second = TEMPORARY;
    TRY(read_one_element(step, &before));
    TRY(MAP_AS(plan, sub, DT_F64, &steps, &before, REAL(-1)));
    TRY(plan_correction(plan, beta1, &steps, &first));
    TRY(plan_correction(plan, beta2, &steps, &second));
    TRY(MAP(plan, sqrt, &second, &second));
    TRY(MAP(plan, addcdiv, rate, REAL(0), &second, &first, REAL(lr)));
    return MAP(plan, mul, guard, &second, REAL(eps));
}

Status plan_apply_adam_wv2(Plan *plan, const ApplyAdamWv2Arguments *args) {
    Tensor *var = args->var;
    double beta1 = args->beta1;
    if (args->amsgrad && args->max_grad_norm == NULL) {
        return FAIL(ACLNN_ERR_PARAM_NULLPTR, "maxGradNorm is null; pass a tensor with amsgrad");
    }
    Tensor mean, square, largest, rate = TEMPORARY, guard = TEMPORARY;
    TRY(require_shape(args->grad, &var->shape));
    TRY(widen(plan, args->m, var, &mean));
    TRY(widen(plan, args->v, var, &square));
    TRY(plan_adam_factors(plan, args->step, args->lr, beta1, args->beta2, args->eps, &rate,
                          &guard));
    DType dtype = mean.dtype;
    TRY(MAP_AS(plan, weighted_sum, dtype, &mean, &mean, REAL(beta1), args->grad,
               REAL(args->maximize ? beta1 - 1 : 1 - beta1)));
    TRY(MAP_AS(plan, adam_square, dtype, &square, &square, REAL(args->beta2), args->grad,
               REAL(1 - args->beta2)));
    if (args->amsgrad) {
        TRY(widen(plan, args->max_grad_norm, var, &largest));
        TRY(MAP(plan, maximum, &largest, &largest, &square));
        TRY(plan_copy(plan, &largest, args->max_grad_norm));
    }
    TRY(MAP_AS(plan, adam_update, dtype, var, var, REAL(1 - args->lr * args->weight_decay), &mean,
               args->amsgrad ? &largest : &square, &rate, &guard));
    TRY(plan_copy(plan, &mean, args->m));
    return plan_copy(plan, &square, args->v);
}

Status plan_fused_sgd(Plan *plan, const FusedSgdArguments *args) {
    Tensor *params = args->params;
    Tensor grad, velocity, slope = TEMPORARY;
    TRY(widen(plan, args->grads, params, &grad));
    TRY(widen(plan, args->momentum_buffers, params, &velocity));
    DType dtype = grad.dtype;
    if (args->grad_scale != NULL) {
        TRY(MAP_AS(plan, div, dtype, &grad, &grad, args->grad_scale));
        TRY(plan_copy(plan, &grad, args->grads));
    }
    if (args->weight_decay != 0 || args->maximize) {
        TRY(MAP_AS(plan, weighted_sum, dtype, &slope, &grad, REAL(args->maximize ? -1 : 1), params,
                   REAL(args->weight_decay)));
        grad = slope;
    }
    TRY(args->is_first_step ? plan_copy(plan, &grad, &velocity)
                            : MAP(plan, weighted_sum, &velocity, &velocity, REAL(args->momentum),
                                  &grad, REAL(1 - args->dampening)));
    if (args->nesterov) {
        TRY(MAP(plan, add_scaled, &slope, &grad, &velocity, REAL(args->momentum)));
    }
    TRY(MAP_AS(plan, add_scaled, dtype, params, params, args->nesterov ? &slope : &velocity,
               REAL(-args->lr)));
    return plan_copy(plan, &velocity, args->momentum_buffers);
}
