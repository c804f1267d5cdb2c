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

Status plan_apply_adam_wv2(Plan *plan, Tensor *var, Tensor *m, Tensor *v, Tensor *max_grad_norm,
                           const Tensor *grad, const Tensor *step, double lr, double beta1,
                           double beta2, double weight_decay, double eps, bool amsgrad,
                           bool maximize) {
    if (amsgrad && max_grad_norm == NULL) {
        return FAIL(ACLNN_ERR_PARAM_NULLPTR, "maxGradNorm is null; pass a tensor with amsgrad");
    }
    Tensor mean, square, largest, rate = TEMPORARY, guard = TEMPORARY;
    TRY(require_shape(grad, &var->shape));
    TRY(widen(plan, m, var, &mean));
    TRY(widen(plan, v, var, &square));
    TRY(plan_adam_factors(plan, step, lr, beta1, beta2, eps, &rate, &guard));
    DType dtype = mean.dtype;
    TRY(MAP_AS(plan, weighted_sum, dtype, &mean, &mean, REAL(beta1), grad,
               REAL(maximize ? beta1 - 1 : 1 - beta1)));
    TRY(MAP_AS(plan, adam_square, dtype, &square, &square, REAL(beta2), grad, REAL(1 - beta2)));
    if (amsgrad) {
        TRY(widen(plan, max_grad_norm, var, &largest));
        TRY(MAP(plan, maximum, &largest, &largest, &square));
        TRY(plan_copy(plan, &largest, max_grad_norm));
    }
    TRY(MAP_AS(plan, adam_update, dtype, var, var, REAL(1 - lr * weight_decay), &mean,
               amsgrad ? &largest : &square, &rate, &guard));
    TRY(plan_copy(plan, &mean, m));
    return plan_copy(plan, &square, v);
}

Status plan_fused_sgd(Plan *plan, Tensor *params, Tensor *grads, Tensor *momentum_buffers,
                      const Tensor *grad_scale, double weight_decay, double momentum, double lr,
                      double dampening, bool nesterov, bool maximize, bool is_first_step) {
    Tensor grad, velocity, slope = TEMPORARY;
    TRY(widen(plan, grads, params, &grad));
    TRY(widen(plan, momentum_buffers, params, &velocity));
    DType dtype = grad.dtype;
    if (grad_scale != NULL) {
        TRY(MAP_AS(plan, div, dtype, &grad, &grad, grad_scale));
        TRY(plan_copy(plan, &grad, grads));
    }
    if (weight_decay != 0 || maximize) {
        TRY(MAP_AS(plan, weighted_sum, dtype, &slope, &grad, REAL(maximize ? -1 : 1), params,
                   REAL(weight_decay)));
        grad = slope;
    }
    TRY(is_first_step ? plan_copy(plan, &grad, &velocity)
                      : MAP(plan, weighted_sum, &velocity, &velocity, REAL(momentum), &grad,
                            REAL(1 - dampening)));
    if (nesterov) {
        TRY(MAP(plan, add_scaled, &slope, &grad, &velocity, REAL(momentum)));
    }
    TRY(MAP_AS(plan, add_scaled, dtype, params, params, nesterov ? &slope : &velocity, REAL(-lr)));
    return plan_copy(plan, &velocity, momentum_buffers);
}
