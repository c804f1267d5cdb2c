/* Whole steps of an optimiser. Half types are computed in float32, and rounded once. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/optimizer/sgd_kernels.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_optimizer.h"

#include <string.h>

/* `tensor` itself, with any strides, unless it needs a wider type. */
static Status widen(Plan *plan, const Tensor *tensor, const Tensor *model, Tensor *wide) {
    TRY(require_shape(tensor, &model->shape));
    DType dtype = dtype_promote(model->dtype, DT_F32);
    *wide = *tensor;
    return tensor->dtype == dtype ? ACL_SUCCESS : stage_input(plan, tensor, dtype, wide);
}

/* One step of any Adam. The numbers are scalars, or tensors of rank 0. */
typedef struct Adam {
    Tensor *var, *m, *v;
    const Tensor *grad;
    Tensor *largest;                  /* AMSGrad's v, or null */
    const Tensor *floor;              /* the same, where it is only read */
    Tensor beta1, beta2, lr, eps;     /* as given */
    Tensor powers[2];                 /* of the betas, after this step */
    Tensor decay;                     /* var's factor */
    bool maximize, nesterov, raw_eps; /* a raw eps is added to v's root before that is corrected */
} Adam;

/* 1 - x, in float64. A scalar gives a scalar, and no step. */
static Status plan_complement(Plan *plan, const Tensor *x, Tensor *out) {
    if (x->state == TENSOR_SCALAR) {
        *out = *REAL(1 - x->value.real);
        return ACL_SUCCESS;
    }
    *out = TEMPORARY;
    return MAP_AS(plan, sub, DT_F64, out, REAL(1), x);
}

/* Folds both bias corrections into the rate and into eps. */
static Status plan_adam_factors(Plan *plan, const Adam *adam, Tensor *rate, Tensor *guard) {
    Tensor first, second;
    TRY(plan_complement(plan, &adam->powers[0], &first));
    TRY(plan_complement(plan, &adam->powers[1], &second));
    TRY(MAP(plan, sqrt, &second, &second));
    TRY(MAP_AS(plan, addcdiv, DT_F64, rate, REAL(0), &second, &first, &adam->lr));
    return MAP_AS(plan, mul, DT_F64, guard, adam->raw_eps ? REAL(1) : &second, &adam->eps);
}

static Status plan_adam(Plan *plan, const Adam *adam) {
    Tensor *var = adam->var;
    Tensor mean, square, shares[2], rate = TEMPORARY, guard = TEMPORARY;
    TRY(require_shape(adam->grad, &var->shape));
    TRY(widen(plan, adam->m, var, &mean));
    TRY(widen(plan, adam->v, var, &square));
    TRY(plan_adam_factors(plan, adam, &rate, &guard));
    TRY(plan_complement(plan, &adam->beta1, &shares[0]));
    TRY(plan_complement(plan, &adam->beta2, &shares[1]));
    if (adam->maximize) {
        shares[0] = TEMPORARY;
        TRY(MAP_AS(plan, sub, DT_F64, &shares[0], &adam->beta1, REAL(1)));
    }
    DType dtype = mean.dtype;
    TRY(MAP_AS(plan, weighted_sum, dtype, &mean, &mean, &adam->beta1, adam->grad, &shares[0]));
    TRY(MAP_AS(plan, adam_square, dtype, &square, &square, &adam->beta2, adam->grad, &shares[1]));
    Tensor direction = mean, divisor = square;
    if (adam->nesterov) {
        direction = TEMPORARY;
        TRY(MAP_AS(plan, weighted_sum, dtype, &direction, &mean, &adam->beta1, adam->grad,
                   &shares[0]));
    }
    if (adam->largest != NULL) {
        TRY(widen(plan, adam->largest, var, &divisor));
        TRY(MAP(plan, maximum, &divisor, &divisor, &square));
        TRY(plan_copy(plan, &divisor, adam->largest));
    } else if (adam->floor != NULL) {
        divisor = TEMPORARY;
        TRY(require_shape(adam->floor, &var->shape));
        TRY(MAP_AS(plan, maximum, dtype, &divisor, adam->floor, &square));
    }
    TRY(MAP_AS(plan, adam_update, dtype, var, var, &adam->decay, &direction, &divisor, &rate,
               &guard));
    TRY(plan_copy(plan, &mean, adam->m));
    return plan_copy(plan, &square, adam->v);
}

static Status require_largest(bool amsgrad, const Tensor *largest) {
    if (amsgrad && largest == NULL) {
        return FAIL_ARGUMENT(ACLNN_ERR_PARAM_NULLPTR, "maxGradNorm",
                             "is null; pass a tensor with amsgrad");
    }
    return ACL_SUCCESS;
}

/* `given` is both powers, lr, both betas and eps. */
static Status read_adam_numbers(const Tensor *const given[6], Adam *adam) {
    Tensor *numbers[] = {&adam->powers[0], &adam->powers[1], &adam->lr,
                         &adam->beta1,     &adam->beta2,     &adam->eps};
    for (int i = 0; i < 6; i++) {
        TRY(read_one_element(given[i], numbers[i]));
    }
    return ACL_SUCCESS;
}

Status plan_apply_adam(Plan *plan, const ApplyAdamArguments *args) {
    Adam adam = {.var = args->var,
                 .m = args->m,
                 .v = args->v,
                 .grad = args->grad,
                 .decay = *REAL(1),
                 .nesterov = args->use_nesterov,
                 .raw_eps = true};
    TRY(read_adam_numbers((const Tensor *[]){args->beta1_power, args->beta2_power, args->lr,
                                             args->beta1, args->beta2, args->eps},
                          &adam));
    return plan_adam(plan, &adam);
}

Status plan_apply_adam_w(Plan *plan, const ApplyAdamWArguments *args) {
    TRY(require_largest(args->amsgrad, args->max_grad_norm));
    Adam adam = {.var = args->var,
                 .m = args->m,
                 .v = args->v,
                 .grad = args->grad,
                 .floor = args->amsgrad ? args->max_grad_norm : NULL,
                 .decay = TEMPORARY,
                 .maximize = args->maximize};
    TRY(read_adam_numbers((const Tensor *[]){args->beta1_power, args->beta2_power, args->lr,
                                             args->beta1, args->beta2, args->eps},
                          &adam));
    for (int i = 0; i < 2; i++) {
        Tensor before = adam.powers[i];
        adam.powers[i] = TEMPORARY;
        TRY(MAP_AS(plan, mul, DT_F64, &adam.powers[i], &before, i ? &adam.beta2 : &adam.beta1));
    }
    Tensor weight_decay;
    TRY(read_one_element(args->weight_decay, &weight_decay));
    TRY(MAP_AS(plan, addcmul, DT_F64, &adam.decay, REAL(1), &adam.lr, &weight_decay, REAL(-1)));
    return plan_adam(plan, &adam);
}

Status plan_apply_adam_wv2(Plan *plan, const ApplyAdamWv2Arguments *args) {
    TRY(require_largest(args->amsgrad, args->max_grad_norm));
    Adam adam = {.var = args->var,
                 .m = args->m,
                 .v = args->v,
                 .grad = args->grad,
                 .largest = args->amsgrad ? args->max_grad_norm : NULL,
                 .beta1 = *REAL(args->beta1),
                 .beta2 = *REAL(args->beta2),
                 .lr = *REAL(args->lr),
                 .eps = *REAL(args->eps),
                 .powers = {TEMPORARY, TEMPORARY},
                 .decay = *REAL(1 - args->lr * args->weight_decay),
                 .maximize = args->maximize};
    Tensor before, steps = TEMPORARY;
    TRY(read_one_element(args->step, &before));
    TRY(MAP_AS(plan, sub, DT_F64, &steps, &before, REAL(-1)));
    TRY(MAP_AS(plan, pow, DT_F64, &adam.powers[0], &adam.beta1, &steps));
    TRY(MAP_AS(plan, pow, DT_F64, &adam.powers[1], &adam.beta2, &steps));
    return plan_adam(plan, &adam);
}

typedef struct SgdJob {
    SgdStep step;
    Place params, grads, velocities;
} SgdJob;

static Status run_sgd(const void *parameters, const Work *work) {
    const SgdJob *job = parameters;
    const int64_t first = work->begin * dtype_size(job->step.dtype);
    KERNELS(SgdKernels, sgd_kernels)
        ->step(&job->step, work->end - work->begin, (char *)work_data(work, job->params) + first,
               (char *)work_data(work, job->grads) + first,
               (char *)work_data(work, job->velocities) + first);
    return ACL_SUCCESS;
}

static bool suits_one_pass(const FusedSgdArguments *args) {
    const Tensor *params = args->params, *all[] = {params, args->grads, args->momentum_buffers};
    bool suits = params->dtype == DT_F32 || (dtype_is_half(params->dtype) && !args->grad_scale);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        suits &= all[i]->dtype == params->dtype && tensor_is_contiguous(all[i]);
    }
    return suits;
}

static Status plan_sgd_pass(Plan *plan, const FusedSgdArguments *args) {
    Tensor *params = args->params, *grads = args->grads, *velocities = args->momentum_buffers;
    TRY(require_shape(grads, &params->shape));
    TRY(require_shape(velocities, &params->shape));
    if (args->grad_scale != NULL) {
        TRY(MAP_AS(plan, div, DT_F32, grads, grads, args->grad_scale));
    }
    SgdStep step = {.dtype = params->dtype,
                    .sign = args->maximize ? -1 : 1,
                    .weight_decay = (float)args->weight_decay,
                    .momentum = (float)args->momentum,
                    .share = (float)(1 - args->dampening),
                    .lr = (float)args->lr,
                    .nesterov = args->nesterov,
                    .is_first = args->is_first_step};
    SgdJob job = {step, params->place, grads->place, velocities->place};
    return STEP(plan, run_sgd, job, tensor_count(params), (int64_t)5 * dtype_size(params->dtype),
                UPDATES(params), READS(grads),
                args->is_first_step ? WRITES(velocities) : UPDATES(velocities));
}

Status plan_fused_sgd(Plan *plan, const FusedSgdArguments *args) {
    if (suits_one_pass(args)) {
        return plan_sgd_pass(plan, args);
    }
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

static Status run_norm_check(const void *parameters, const Work *work) {
    const Place *norms = parameters;
    double most = *(LooseF64 *)work_data(work, norms[0]);
    double norm = *(LooseF64 *)work_data(work, norms[1]);
    if (most > 0 && norm > most) {
        return KERNEL_FAULT("global_grad_norm is %g and max_grad_norm is %g; clip grad beforehand, "
                            "and pass a max_grad_norm of -1",
                            norm, most);
    }
    return ACL_SUCCESS;
}

static Status require_no_clipping(Plan *plan, const Tensor *most, const Tensor *norm) {
    Tensor norms[2];
    for (int i = 0; i < 2; i++) {
        Tensor element;
        TRY(read_one_element(i == 0 ? most : norm, &element));
        TRY(stage_input(plan, &element, DT_F64, &norms[i]));
    }
    Place places[] = {norms[0].place, norms[1].place};
    return STEP(plan, run_norm_check, places, 1, 16, CHECKS(&norms[0]), CHECKS(&norms[1]));
}

Status plan_single_apply_adam_v2(Plan *plan, const SingleApplyAdamV2Arguments *args) {
    if (strcmp(args->adam_mode, "adam") != 0) {
        return INVALID_ARGUMENT("adam_mode", "is \"%.40s\"; use \"adam\"", args->adam_mode);
    }
    if (args->step_size != NULL) {
        return INVALID_ARGUMENT("step_size", "is given; leave it out, and pass the rate as %s",
                                "lr");
    }
    TRY(require_no_clipping(plan, args->max_grad_norm, args->global_grad_norm));
    Adam adam = {.var = args->var, .m = args->m, .v = args->v, .grad = args->grad};
    Tensor zero = TEMPORARY_OF(DT_F64), weight_decay;
    TRY(plan_copy(plan, REAL(0), &zero));
    TRY(read_adam_numbers(
        (const Tensor *[]){&zero, &zero, args->lr, args->beta1, args->beta2, args->eps}, &adam));
    TRY(read_one_element(args->weight_decay, &weight_decay));
    adam.decay = TEMPORARY;
    TRY(MAP_AS(plan, sub_scaled, DT_F64, &adam.decay, REAL(1), &adam.lr, &weight_decay));
    return plan_adam(plan, &adam);
}
