/* Batch normalisation as single operators, which hand each other a variance and not its inverse
 * root. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/normalization/engine.h"
#include "plan/arguments.h"
#include "plans_normalization.h"
#include "tensor/layout.h"

static Status require_channels_first(const Tensor *images) {
    TRY(require_rank(images, 2, MAX_RANK));
    return !format_moves_channels(images->format)
               ? ACL_SUCCESS
               : FAIL(ACL_ERROR_FORMAT_NOT_MATCH, "%s has the format %s; use NCHW or NCDHW",
                      images->name, format_name(images->format));
}

static Status read_norm(const SingleBatchNormArguments *args, bool training, Norm *norm) {
    TRY(require_channels_first(args->x));
    TRY(read_batch_norm(args->x, args->scale, training, args->epsilon, norm));
    norm->bias = args->offset;
    return ACL_SUCCESS;
}

static Status plan_rstd(Plan *plan, const SingleBatchNormArguments *args, Tensor *rstd) {
    Tensor widened = TEMPORARY;
    TRY(require_channels_first(args->grads));
    TRY(require_shape(args->variance, SHAPE(args->grads->dims[1])));
    TRY(MAP_AS(plan, add, line_real_dtype(args->grads->dtype), &widened, args->variance,
               REAL(args->epsilon)));
    return MAP(plan, rsqrt, rstd, &widened);
}

Status plan_single_channel_sums(Plan *plan, const SingleChannelSumsArguments *args) {
    TRY(require_channels_first(args->x));
    BatchNormReduceArguments sums = {
        .input = args->x, .sum = args->sum, .square_sum = args->square_sum};
    return plan_batch_norm_reduce(plan, &sums);
}

Status plan_single_batch_norm_update(Plan *plan, const SingleBatchNormArguments *args) {
    Norm norm;
    TRY(read_norm(args, true, &norm));
    norm.options.momentum = args->factor;
    const Tensor *old[] = {args->mean, args->variance};
    Tensor *running[] = {args->new_mean, args->new_variance};
    for (int i = 0; i < 2; i++) {
        TRY(require_shape(old[i], &norm.statistics));
        TRY(plan_output(plan, running[i], old[i]->dtype, &norm.statistics));
        TRY(plan_copy(plan, old[i], running[i]));
    }
    Tensor rstd = TEMPORARY, square = TEMPORARY, widened = TEMPORARY, variance = TEMPORARY;
    TRY(plan_normalize(plan, &norm, running, args->y, args->batch_mean, &rstd));
    TRY(MAP(plan, mul, &square, &rstd, &rstd));
    TRY(MAP(plan, reciprocal, &widened, &square));
    TRY(MAP(plan, sub, &variance, &widened, REAL(args->epsilon)));
    return MAP(plan, relu, args->batch_variance, &variance);
}

Status plan_single_batch_norm_infer(Plan *plan, const SingleBatchNormArguments *args) {
    Norm norm;
    TRY(read_norm(args, false, &norm));
    Tensor mean = *args->mean, variance = *args->variance;
    return plan_normalize(plan, &norm, (Tensor *[]){&mean, &variance}, args->y, NULL, NULL);
}

Status plan_single_batch_norm(Plan *plan, const SingleBatchNormArguments *args) {
    TRY(require_supported(args->is_training, 0, "is_training"));
    if (format_named(args->data_format) != ACL_FORMAT_NCHW) {
        return INVALID_ARGUMENT("data_format", "is \"%.40s\"; use NCHW", args->data_format);
    }
    TRY(plan_single_batch_norm_infer(plan, args));
    Tensor *copies[] = {args->batch_mean, args->batch_variance, args->new_mean, args->new_variance};
    for (int i = 0; i < 4; i++) {
        const Tensor *given = i % 2 == 0 ? args->mean : args->variance;
        TRY(plan_output(plan, copies[i], given->dtype, &given->shape));
        TRY(plan_copy(plan, given, copies[i]));
    }
    return ACL_SUCCESS;
}

Status plan_single_batch_norm_parameter_grads(Plan *plan, const SingleBatchNormArguments *args) {
    Norm norm;
    TRY(read_norm(args, false, &norm));
    return plan_normalize_backward(plan, &norm, args->grads, args->mean, args->variance,
                                   (BoolArray){(const bool[]){false, true, true}, 3},
                                   (Tensor *[]){NULL, args->scale_grad, args->offset_grad});
}

Status plan_single_batch_norm_grad(Plan *plan, const SingleBatchNormArguments *args) {
    const Tensor *x = args->x;
    Tensor rstd = TEMPORARY, dot = TEMPORARY, count;
    TRY(require_channels_first(x));
    TRY(plan_rstd(plan, args, &rstd));
    TRY(require_shape(args->diff_scale, &rstd.shape));
    TRY(MAP_AS(plan, div, rstd.dtype, &dot, args->diff_scale, &rstd));
    TRY(stage_input(plan, INTEGER(reduced_count(x, all_axes(x) & ~AXIS(1))), DT_F64, &count));
    BatchNormElemtBackwardArguments backward = {.grad_out = args->grads,
                                                .input = x,
                                                .mean = args->mean,
                                                .invstd = &rstd,
                                                .weight = args->scale,
                                                .sum_dy = args->diff_offset,
                                                .sum_dy_xmu = &dot,
                                                .counts = &count,
                                                .grad_input = args->y};
    return plan_batch_norm_elemt_backward(plan, &backward);
}

Status plan_single_batch_norm_infer_grad(Plan *plan, const SingleBatchNormArguments *args) {
    Tensor rstd = TEMPORARY;
    TRY(plan_rstd(plan, args, &rstd));
    BatchNormElemtArguments scaling = {
        .input = args->grads, .weight = args->scale, .invstd = &rstd, .out = args->y};
    return plan_batch_norm_elemt(plan, &scaling);
}
