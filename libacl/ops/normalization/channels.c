/* Normalisations with a weight and a bias for each channel. */
#include "ops/normalization/engine.h"
#include "plan/arguments.h"
#include "plans_normalization.h"

static Status require_statistics(const Tensor *mean, const Tensor *spread, bool training) {
    if (mean != NULL && spread != NULL) {
        return ACL_SUCCESS;
    }
    return FAIL_ARGUMENT(ACLNN_ERR_PARAM_NULLPTR,
                         training ? "saveMean or saveInvstd" : "runningMean or runningVar",
                         "is null; pass both when training is %s", training ? "true" : "false");
}

Status plan_batch_norm(Plan *plan, const BatchNormArguments *args) {
    Norm norm;
    TRY(read_batch_norm(args->input, args->weight, args->training, args->eps, &norm));
    norm.bias = args->bias;
    norm.options.momentum = args->momentum;
    Tensor *saved[] = {args->save_mean, args->save_invstd};
    if (!args->training) {
        TRY(require_statistics(args->running_mean, args->running_var, args->training));
        /* PyTorch's own convention is that these are empty. */
        for (int i = 0; i < 2; i++) {
            if (saved[i] != NULL && saved[i]->state == TENSOR_STORED &&
                tensor_count(saved[i]) == 0) {
                saved[i] = NULL;
            }
        }
    }
    return plan_normalize(plan, &norm, (Tensor *[]){args->running_mean, args->running_var},
                          args->out, saved[0], saved[1]);
}

Status plan_batch_norm_backward(Plan *plan, const BatchNormBackwardArguments *args) {
    bool training = args->training;
    Norm norm;
    TRY(read_batch_norm(args->input, args->weight, training, args->eps, &norm));
    const Tensor *mean = training ? args->save_mean : args->running_mean;
    const Tensor *spread = training ? args->save_invstd : args->running_var;
    TRY(require_statistics(mean, spread, training));
    return plan_normalize_backward(
        plan, &norm, args->grad_out, mean, spread, args->output_mask,
        (Tensor *[]){args->grad_input, args->grad_weight, args->grad_bias});
}

/* `sizes` is the samples, the channels and the area. */
static Status read_group_norm(const Tensor *input, const Tensor *gamma, const int64_t sizes[3],
                              int64_t groups, Norm *norm) {
    const char *name = "[samples, channels, area]";
    Shape shape;
    TRY(read_shape((IntArray){sizes, 3}, DT_F64, name, &shape));
    if (shape_count(&shape) != tensor_count(input)) {
        return INVALID_ARGUMENT(name, "is %s; give it as many elements as %s, whose shape is %s",
                                SHAPE_TEXT(&shape), input->name, SHAPE_TEXT(&input->shape));
    }
    int64_t samples = sizes[0], channels = sizes[1], area = sizes[2];
    if (groups <= 0 || channels % groups != 0) {
        return INVALID_ARGUMENT(
            "groups", "is %" PRId64 "; use a positive divisor of the %" PRId64 " channels", groups,
            channels);
    }
    Shape statistics;
    TRY(read_shape((IntArray){(int64_t[]){samples, groups}, 2}, DT_F64, "[samples, groups]",
                   &statistics));
    *norm = (Norm){.input = input,
                   .weight = gamma,
                   .lines = {.count = samples * groups,
                             .length = area,
                             .columns = 1,
                             .spacing = channels / groups * area,
                             .runs = channels / groups,
                             .pitch = area},
                   .options = {.weighting = WEIGHT_EACH_RUN, .weights = channels},
                   .parameters = *SHAPE(channels),
                   .statistics = statistics};
    return ACL_SUCCESS;
}

Status plan_group_norm(Plan *plan, const GroupNormArguments *args) {
    Norm norm;
    TRY(read_group_norm(args->self, args->gamma,
                        (int64_t[]){args->samples, args->channels, args->area}, args->groups,
                        &norm));
    norm.bias = args->beta;
    norm.options.epsilon = args->eps;
    return plan_normalize(plan, &norm, NULL, args->out, args->mean_out, args->rstd_out);
}

Status plan_group_norm_backward(Plan *plan, const GroupNormBackwardArguments *args) {
    Norm norm;
    TRY(read_group_norm(args->input, args->gamma,
                        (int64_t[]){args->samples, args->channels, args->area}, args->groups,
                        &norm));
    return plan_normalize_backward(
        plan, &norm, args->grad_out, args->mean, args->rstd, args->output_mask,
        (Tensor *[]){args->grad_input, args->grad_gamma, args->grad_beta});
}

Status plan_single_group_norm(Plan *plan, const SingleGroupNormArguments *args) {
    const Tensor *x = args->x;
    if (x->rank < 2 || x->format == ACL_FORMAT_NHWC || x->format == ACL_FORMAT_NDHWC) {
        return INVALID_ARGUMENT(
            x->name, "has the shape %s; give it samples and then channels as its first axes",
            SHAPE_TEXT(&x->shape));
    }
    if (args->activate_swish) {
        return INVALID_ARGUMENT("activate_swish",
                                "is true; pass false, or use aclnnGroupNormSwish");
    }
    int64_t area = 1;
    for (int axis = 2; axis < x->rank; axis++) {
        area = saturating_mul(area, x->dims[axis]);
    }
    Norm norm;
    TRY(read_group_norm(x, args->gamma, (int64_t[]){x->dims[0], x->dims[1], area}, args->num_groups,
                        &norm));
    norm.bias = args->beta;
    norm.options.epsilon = args->eps;
    norm.options.saves_variance = !args->saves_rstd;
    return plan_normalize(plan, &norm, NULL, args->y, args->mean, args->variance);
}
