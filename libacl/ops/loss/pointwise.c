/* Losses that are a formula of each element, and then perhaps a sum or a mean. */
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/loss/loss.h"
#include "plans_loss.h"

/* The inputs start with the prediction and the target, which give the result its type. */
#define LOSS(plan, kernel, reduction, out, ...) \
    plan_loss((plan), MAP_KERNEL(kernel), (reduction), (out), TENSORS(__VA_ARGS__))
#define GRADIENT(plan, kernel, reduction, grad_output, out, ...) \
    plan_gradient((plan), MAP_KERNEL(kernel), (reduction), (out), TENSORS(__VA_ARGS__, grad_output))

static Status require_a_float(const Tensor *self, const Tensor *target) {
    if (dtype_category(dtype_promote(self->dtype, target->dtype)) <= CATEGORY_INT) {
        return INVALID(
            "self has dtype %s and target has %s; give one of them a floating-point type",
            dtype_name(self->dtype), dtype_name(target->dtype));
    }
    return ACL_SUCCESS;
}

static Status plan_loss(Plan *plan, const MapKernel *kernel, int64_t reduction, Tensor *out,
                        const Tensor *const *inputs, int count) {
    TRY(require_reduction(reduction));
    TRY(require_a_float(inputs[0], inputs[1]));
    DType dtype = result_dtype(inputs, 2), wide = dtype_promote(dtype, DT_F32);
    if (reduction == LOSS_NONE) {
        return plan_map(plan, kernel, dtype, out, inputs, count);
    }
    Tensor terms = TEMPORARY;
    TRY(plan_map(plan, kernel, wide, &terms, inputs, count));
    Reduction total = REDUCTION(sum, wide, all_axes(&terms), false);
    total.result = dtype;
    total.divisor = reduction == LOSS_MEAN ? (double)tensor_count(&terms) : 1;
    return plan_reduce(plan, &total, &terms, out);
}

static Status plan_gradient(Plan *plan, const MapKernel *kernel, int64_t reduction, Tensor *out,
                            const Tensor *const *inputs, int count) {
    TRY(require_reduction(reduction));
    TRY(require_a_float(inputs[0], inputs[1]));
    Shape shape;
    TRY(broadcast_shape(&shape, inputs, count));
    TRY(plan_output(plan, out, result_dtype(inputs, 2), &shape));
    Scalar scale = scalar_of_real(reduction == LOSS_MEAN ? 1 / (double)shape_count(&shape) : 1);
    const Tensor *operands[MAP_MAX_INPUTS];
    for (int i = 0; i < count; i++) {
        operands[i] = inputs[i];
    }
    operands[count] = &scale;
    DType wide = dtype_promote(result_dtype(inputs, 2), DT_F32);
    return plan_map(plan, kernel, wide, out, operands, count + 1);
}

Status plan_mse_loss(Plan *plan, const MseLossArguments *args) {
    return LOSS(plan, mse_loss, args->reduction, args->out, args->self, args->target);
}

Status plan_mse_loss_backward(Plan *plan, const MseLossBackwardArguments *args) {
    return GRADIENT(plan, mse_loss_backward, args->reduction, args->grad_output, args->grad_input,
                    args->self, args->target);
}

Status plan_l1_loss(Plan *plan, const L1LossArguments *args) {
    return LOSS(plan, l1_loss, args->reduction, args->out, args->self, args->target);
}

Status plan_l1_loss_backward(Plan *plan, const L1LossBackwardArguments *args) {
    return GRADIENT(plan, l1_loss_backward, args->reduction, args->grad_output, args->grad_input,
                    args->self, args->target);
}

Status plan_soft_margin_loss(Plan *plan, const SoftMarginLossArguments *args) {
    return LOSS(plan, soft_margin_loss, args->reduction, args->out, args->self, args->target);
}

Status plan_soft_margin_loss_backward(Plan *plan, const SoftMarginLossBackwardArguments *args) {
    return GRADIENT(plan, soft_margin_loss_backward, args->reduction, args->grad_output,
                    args->grad_input, args->self, args->target);
}

static Status require_beta(double beta) {
    return beta >= 0 ? ACL_SUCCESS : INVALID("beta is %g; use 0 or more", beta);
}

Status plan_smooth_l1_loss(Plan *plan, const SmoothL1LossArguments *args) {
    TRY(require_beta(args->beta));
    return LOSS(plan, smooth_l1_loss, args->reduction, args->out, args->self, args->target,
                REAL(args->beta));
}

Status plan_smooth_l1_loss_backward(Plan *plan, const SmoothL1LossBackwardArguments *args) {
    TRY(require_beta(args->beta));
    return GRADIENT(plan, smooth_l1_loss_backward, args->reduction, args->grad_output,
                    args->grad_input, args->self, args->target, REAL(args->beta));
}

#define OR_ONE(weight) ((weight) != NULL ? (weight) : REAL(1))

Status plan_binary_cross_entropy(Plan *plan, const BinaryCrossEntropyArguments *args) {
    return LOSS(plan, cross_entropy, args->reduction, args->out, args->self, args->target,
                OR_ONE(args->weight));
}

Status plan_binary_cross_entropy_backward(Plan *plan,
                                          const BinaryCrossEntropyBackwardArguments *args) {
    return GRADIENT(plan, cross_entropy_backward, args->reduction, args->grad_output,
                    args->grad_input, args->self, args->target, OR_ONE(args->weight));
}

Status plan_binary_cross_entropy_with_logits(Plan *plan,
                                             const BinaryCrossEntropyWithLogitsArguments *args) {
    return LOSS(plan, logit_cross_entropy, args->reduction, args->out, args->self, args->target,
                OR_ONE(args->weight), OR_ONE(args->pos_weight));
}

Status plan_binary_cross_entropy_with_logits_backward(
    Plan *plan, const BinaryCrossEntropyWithLogitsBackwardArguments *args) {
    return GRADIENT(plan, logit_cross_entropy_backward, args->reduction, args->grad_output,
                    args->grad_input, args->self, args->target, OR_ONE(args->weight),
                    OR_ONE(args->pos_weight));
}

Status plan_kl_div(Plan *plan, const KlDivArguments *args) {
    return args->log_target
               ? LOSS(plan, kl_div_log, args->reduction, args->out, args->self, args->target)
               : LOSS(plan, kl_div, args->reduction, args->out, args->self, args->target);
}

Status plan_kl_div_backward(Plan *plan, const KlDivBackwardArguments *args) {
    return args->log_target
               ? GRADIENT(plan, kl_div_log_backward, args->reduction, args->grad_output,
                          args->grad_input, args->self, args->target)
               : GRADIENT(plan, kl_div_backward, args->reduction, args->grad_output,
                          args->grad_input, args->self, args->target);
}

Status plan_kl_div_target_backward(Plan *plan, const KlDivTargetBackwardArguments *args) {
    return args->log_target
               ? GRADIENT(plan, kl_div_log_target_backward, args->reduction, args->grad_output,
                          args->grad_input, args->self, args->target)
               : GRADIENT(plan, kl_div_target_backward, args->reduction, args->grad_output,
                          args->grad_input, args->self, args->target);
}
