/* The plans of single.toml. */
#include "ops/loss/loss.h"
#include "plans_loss.h"

#include <string.h>

static Status read_reduction(const char *name, int64_t *reduction) {
    static const char *const names[] = {
        [LOSS_NONE] = "none", [LOSS_MEAN] = "mean", [LOSS_SUM] = "sum"};
    for (*reduction = LOSS_NONE; *reduction <= LOSS_SUM; ++*reduction) {
        if (strcmp(name, names[*reduction]) == 0) {
            return ACL_SUCCESS;
        }
    }
    return INVALID_ARGUMENT("reduction", "is \"%.40s\"; use none, mean or sum", name);
}

/* Clients describe one number with the shape [] or [1]. This gives it `rank` axes. */
static Tensor with_rank(const Tensor *tensor, int rank) {
    Tensor view = *tensor;
    if (view.rank <= 1 && tensor_count(tensor) == 1) {
        tensor_set_shape(&view, rank == 0 ? SCALAR_SHAPE : SHAPE(1));
    }
    return view;
}

Status plan_single_nll_loss(Plan *plan, const SingleNllLossArguments *args) {
    int64_t reduction = 0;
    TRY(read_reduction(args->reduction, &reduction));
    int samples = args->x->rank > 1;
    Tensor target = with_rank(args->target, samples), total = with_rank(args->total_weight, 0);
    Tensor y = with_rank(args->y, reduction == LOSS_NONE ? samples : 0);
    NllLossArguments loss = {.self = args->x,
                             .target = &target,
                             .weight = args->weight,
                             .reduction = reduction,
                             .ignore_index = args->ignore_index,
                             .out = &y,
                             .total_weight = &total};
    return plan_nll_loss(plan, &loss);
}

Status plan_single_nll_loss_grad(Plan *plan, const SingleNllLossGradArguments *args) {
    int64_t reduction = 0;
    TRY(read_reduction(args->reduction, &reduction));
    int samples = args->x->rank > 1;
    Tensor target = with_rank(args->target, samples), grad = with_rank(args->grad, samples);
    NllLossBackwardArguments backward = {.grad_output = &grad,
                                         .self = args->x,
                                         .target = &target,
                                         .weight = args->weight,
                                         .reduction = reduction,
                                         .ignore_index = args->ignore_index,
                                         .total_weight = args->total_weight,
                                         .grad_input = args->y};
    return plan_nll_loss_backward(plan, &backward);
}

Status plan_single_mse_loss(Plan *plan, const SingleMseLossArguments *args) {
    int64_t reduction = 0;
    TRY(read_reduction(args->reduction, &reduction));
    Tensor y = reduction == LOSS_NONE ? *args->y : with_rank(args->y, 0);
    MseLossArguments loss = {
        .self = args->predict, .target = args->label, .reduction = reduction, .out = &y};
    return plan_mse_loss(plan, &loss);
}

Status plan_single_mse_loss_grad(Plan *plan, const SingleMseLossGradArguments *args) {
    int64_t reduction = 0;
    TRY(read_reduction(args->reduction, &reduction));
    Tensor grad = with_rank(args->grad, 0);
    MseLossBackwardArguments backward = {.grad_output = &grad,
                                         .self = args->predict,
                                         .target = args->label,
                                         .reduction = reduction,
                                         .grad_input = args->y};
    return plan_mse_loss_backward(plan, &backward);
}

Status plan_single_loss(Plan *plan, const SingleLossArguments *args) {
    int64_t reduction = 0;
    TRY(read_reduction(args->reduction, &reduction));
    if (args->criterion == CRITERION_L1 && args->p != 1) {
        return INVALID_ARGUMENT("p", "is %lld; pass 1", (long long)args->p);
    }
    Tensor y = reduction == LOSS_NONE ? *args->y : with_rank(args->y, 0);
#define OPERANDS .self = args->predict, .target = args->label, .reduction = reduction, .out = &y
    switch (args->criterion) {
    case CRITERION_BINARY:
        return plan_binary_cross_entropy(
            plan, &(BinaryCrossEntropyArguments){OPERANDS, .weight = args->weight});
    case CRITERION_LOGITS:
        return plan_binary_cross_entropy_with_logits(
            plan, &(BinaryCrossEntropyWithLogitsArguments){OPERANDS, .weight = args->weight,
                                                           .pos_weight = args->pos_weight});
    case CRITERION_SMOOTH_L1:
        return plan_smooth_l1_loss(plan, &(SmoothL1LossArguments){OPERANDS, .beta = args->sigma});
    case CRITERION_SOFT_MARGIN:
        return plan_soft_margin_loss(plan, &(SoftMarginLossArguments){OPERANDS});
    default:
        return plan_l1_loss(plan, &(L1LossArguments){OPERANDS});
    }
#undef OPERANDS
}

Status plan_single_loss_grad(Plan *plan, const SingleLossGradArguments *args) {
    int64_t reduction = 0;
    TRY(read_reduction(args->reduction, &reduction));
    Tensor grad = with_rank(args->grad, 0);
#define OPERANDS                                                                                \
    .grad_output = &grad, .self = args->predict, .target = args->label, .reduction = reduction, \
    .grad_input = args->y
    switch (args->criterion) {
    case CRITERION_BINARY:
        return plan_binary_cross_entropy_backward(
            plan, &(BinaryCrossEntropyBackwardArguments){OPERANDS, .weight = args->weight});
    case CRITERION_LOGITS:
        return plan_binary_cross_entropy_with_logits_backward(
            plan, &(BinaryCrossEntropyWithLogitsBackwardArguments){OPERANDS, .weight = args->weight,
                                                                   .pos_weight = args->pos_weight});
    case CRITERION_SMOOTH_L1:
        return plan_smooth_l1_loss_backward(
            plan, &(SmoothL1LossBackwardArguments){OPERANDS, .beta = args->sigma});
    case CRITERION_SOFT_MARGIN:
        return plan_soft_margin_loss_backward(plan, &(SoftMarginLossBackwardArguments){OPERANDS});
    default:
        return plan_l1_loss_backward(plan, &(L1LossBackwardArguments){OPERANDS});
    }
#undef OPERANDS
}

Status plan_single_ctc_loss_v2(Plan *plan, const SingleCtcLossV2Arguments *args) {
    const Tensor *log_probs = args->log_probs;
    int64_t classes = log_probs->rank > 0 ? log_probs->dims[log_probs->rank - 1] : 0;
    CtcLossArguments loss = {.log_probs = log_probs,
                             .targets = args->targets,
                             .input_lengths = args->input_lengths,
                             .target_lengths = args->target_lengths,
                             .blank = classes > 0 && args->blank > 0 ? args->blank % classes
                                                                     : args->blank,
                             .neg_log_likelihood = args->neg_log_likelihood,
                             .log_alpha = args->log_alpha};
    return plan_ctc_loss(plan, &loss);
}
