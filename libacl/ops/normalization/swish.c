/* Group normalisation with a swish after it. */
#include "engines/lines/lines.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_normalization.h"

#include <string.h>

/* `grouped` is [samples, groups, channels in a group, area]. */
static Status read_groups(const Tensor *x, int64_t groups, const char *format, Shape *grouped) {
    TRY(require_rank(x, 2, MAX_RANK));
    if (format != NULL && strcmp(format, "NCHW") != 0) {
        return INVALID("dataFormat is \"%.40s\"; use \"NCHW\"", format);
    }
    if (groups <= 0 || groups > x->dims[1] || x->dims[1] % groups != 0) {
        return INVALID("group is %" PRId64 "; use a divisor of the %" PRId64 " channels", groups,
                       x->dims[1]);
    }
    *grouped =
        *SHAPE(x->dims[0], groups, x->dims[1] / groups, shape_product(&x->shape, 2, x->rank));
    return ACL_SUCCESS;
}

Status plan_group_norm_swish(Plan *plan, const GroupNormSwishArguments *args) {
    Shape grouped;
    TRY(read_groups(args->self, args->group, args->data_format, &grouped));
    TRY(plan_group_norm(plan, &(GroupNormArguments){.self = args->self,
                                                    .gamma = args->gamma,
                                                    .beta = args->beta,
                                                    .samples = grouped.dims[0],
                                                    .channels = args->self->dims[1],
                                                    .area = grouped.dims[3],
                                                    .groups = args->group,
                                                    .eps = args->eps,
                                                    .out = args->out,
                                                    .mean_out = args->mean_out,
                                                    .rstd_out = args->rstd_out}));
    if (!args->activate_swish) {
        return ACL_SUCCESS;
    }
    return args->swish_scale == 1 ? MAP(plan, silu, args->out, args->out)
                                  : MAP(plan, swish, args->out, args->out, REAL(args->swish_scale));
}

/* What the swish was applied to. */
static Status plan_normalized(Plan *plan, const GroupNormSwishGradArguments *args,
                              const Shape *grouped, Tensor *out) {
    const int64_t *dims = grouped->dims;
    const Tensor *given[] = {args->mean, args->rstd, args->gamma, args->beta};
    Tensor x, factors[4], scales = TEMPORARY;
    for (int i = 0; i < 4; i++) {
        TRY(require_shape(given[i], i < 2 ? SHAPE(dims[0], dims[1]) : SHAPE(args->x->dims[1])));
        TRY(stage_reshaped(plan, given[i],
                           i < 2 ? SHAPE(dims[0], dims[1], 1, 1) : SHAPE(dims[1], dims[2], 1),
                           &factors[i]));
    }
    TRY(stage_reshaped(plan, args->x, grouped, &x));
    TRY(plan_temporary(plan, out, line_real_dtype(x.dtype), grouped));
    TRY(MAP_AS(plan, mul, out->dtype, &scales, &factors[1], &factors[2]));
    TRY(MAP_AS(plan, standardize, out->dtype, out, &x, &factors[0], &scales, &factors[3]));
    tensor_set_shape(out, &args->x->shape);
    return ACL_SUCCESS;
}

Status plan_group_norm_swish_grad(Plan *plan, const GroupNormSwishGradArguments *args) {
    Shape grouped;
    Tensor grad;
    TRY(read_groups(args->x, args->group, args->data_format, &grouped));
    TRY(require_shape(args->dy, &args->x->shape));
    TRY(plan_normalized(plan, args, &grouped, &grad));
    TRY(MAP_AS(plan, swish_backward, grad.dtype, &grad, args->dy, &grad, REAL(args->swish_scale)));
    const bool wanted[] = {true, args->dgamma_is_required, args->dbeta_is_required};
    return plan_group_norm_backward(plan, &(GroupNormBackwardArguments){.grad_out = &grad,
                                                                        .input = args->x,
                                                                        .mean = args->mean,
                                                                        .rstd = args->rstd,
                                                                        .gamma = args->gamma,
                                                                        .samples = grouped.dims[0],
                                                                        .channels = grad.dims[1],
                                                                        .area = grouped.dims[3],
                                                                        .groups = args->group,
                                                                        .output_mask = {wanted, 3},
                                                                        .grad_input = args->dx,
                                                                        .grad_gamma = args->dgamma,
                                                                        .grad_beta = args->dbeta});
}
