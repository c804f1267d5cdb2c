/* Normalisations over the last axes. */
#include "engines/map/map.h"
#include "ops/normalization/engine.h"
#include "plan/arguments.h"
#include "plans_normalization.h"

static Norm norm_from_axis(const Tensor *input, int first, double epsilon) {
    Norm norm = {.input = input,
                 .lines = lines_along(&input->shape, first, input->rank),
                 .options = {.weighting = WEIGHT_EACH_ELEMENT, .epsilon = epsilon},
                 .statistics = input->shape};
    for (int axis = first; axis < input->rank; axis++) {
        norm.parameters.dims[norm.parameters.rank++] = input->dims[axis];
        norm.statistics.dims[axis] = 1;
    }
    return norm;
}

static Status read_last_axes(const Tensor *input, IntArray last, const char *name, double epsilon,
                             Norm *norm) {
    bool matches = last.count >= 1 && last.count <= input->rank;
    for (int64_t i = 0; matches && i < last.count; i++) {
        matches = last.values[i] == input->dims[input->rank - last.count + i];
    }
    if (!matches) {
        return INVALID_ARGUMENT(
            name, "is %s; make it one or more of the last dimensions of %s's shape, %s",
            DIMS_TEXT(last.values, last.count), input->name, SHAPE_TEXT(&input->shape));
    }
    *norm = norm_from_axis(input, input->rank - (int)last.count, epsilon);
    return ACL_SUCCESS;
}

Status plan_layer_norm(Plan *plan, const LayerNormArguments *args) {
    Norm norm;
    TRY(read_last_axes(args->input, args->normalized_shape, "normalizedShape", args->eps, &norm));
    norm.weight = args->weight;
    norm.bias = args->bias;
    return plan_normalize(plan, &norm, NULL, args->out, args->mean_out, args->rstd_out);
}

Status plan_layer_norm_backward(Plan *plan, const LayerNormBackwardArguments *args) {
    Norm norm;
    TRY(read_last_axes(args->input, args->normalized_shape, "normalizedShape", 0, &norm));
    if (args->bias != NULL) {
        TRY(require_shape(args->bias, &norm.parameters));
    }
    norm.weight = args->weight;
    return plan_normalize_backward(
        plan, &norm, args->grad_out, args->mean, args->rstd, args->output_mask,
        (Tensor *[]){args->grad_input, args->grad_weight, args->grad_bias});
}

Status read_rms_norm(const Tensor *x, const Tensor *gamma, double epsilon, Norm *norm) {
    TRY(read_last_axes(x, (IntArray){gamma->dims, gamma->rank}, "gamma's shape", epsilon, norm));
    norm->weight = gamma;
    norm->options.keeps_mean = true;
    return ACL_SUCCESS;
}

Status plan_rms_norm(Plan *plan, const RmsNormArguments *args) {
    Norm norm;
    TRY(read_rms_norm(args->x, args->gamma, args->epsilon, &norm));
    return plan_normalize(plan, &norm, NULL, args->y, NULL, args->rstd_out);
}

Status plan_add_rms_norm(Plan *plan, const AddRmsNormArguments *args) {
    TRY(require_shape(args->x2, &args->x1->shape));
    TRY(MAP(plan, add, args->x_out, args->x1, args->x2));
    return plan_rms_norm(plan, &(RmsNormArguments){.x = args->x_out,
                                                   .gamma = args->gamma,
                                                   .epsilon = args->epsilon,
                                                   .y = args->y_out,
                                                   .rstd_out = args->rstd_out});
}

Status plan_rms_norm_grad(Plan *plan, const RmsNormGradArguments *args) {
    Norm norm;
    TRY(read_rms_norm(args->x, args->gamma, 0, &norm));
    BoolArray mask = {(const bool[]){true, true, false}, 3};
    return plan_normalize_backward(plan, &norm, args->dy, NULL, args->rstd, mask,
                                   (Tensor *[]){args->dx, args->dgamma, NULL});
}

Status plan_single_layer_norm(Plan *plan, const SingleLayerNormArguments *args) {
    const Tensor *x = args->x;
    int first = 0, first_of_parameters = 0;
    TRY(read_axis(x, args->begin_norm_axis, "begin_norm_axis", &first));
    TRY(read_axis(x, args->begin_params_axis, "begin_params_axis", &first_of_parameters));
    Norm norm = norm_from_axis(x, first, args->epsilon);
    norm.options.saves_variance = !args->saves_rstd;
    if (first == first_of_parameters) {
        norm.weight = args->gamma;
        norm.bias = args->beta;
        return plan_normalize(plan, &norm, NULL, args->y, args->mean, args->variance);
    }
    Shape parameters = norm_from_axis(x, first_of_parameters, args->epsilon).parameters;
    TRY(require_shape(args->gamma, &parameters));
    TRY(require_shape(args->beta, &parameters));
    DType real = line_real_dtype(x->dtype);
    Tensor wide = TEMPORARY_OF(real), standard = TEMPORARY;
    TRY(plan_copy(plan, x, &wide));
    norm.input = &wide;
    TRY(plan_normalize(plan, &norm, NULL, &standard, args->mean, args->variance));
    return MAP_AS(plan, add_scaled, real, args->y, args->beta, &standard, args->gamma);
}

Status plan_single_layer_norm_grad(Plan *plan, const SingleLayerNormGradArguments *args) {
    Norm norm;
    IntArray axes = {args->gamma->dims, args->gamma->rank};
    TRY(read_last_axes(args->x, axes, "gamma's shape", 0, &norm));
    norm.weight = args->gamma;
    DType real = line_real_dtype(args->x->dtype);
    Tensor widened = TEMPORARY_OF(real), rstd = TEMPORARY;
    TRY(MAP_AS(plan, add, real, &widened, args->variance, REAL(args->epsilon)));
    TRY(MAP(plan, rsqrt, &rstd, &widened));
    rstd.name = args->variance->name;
    return plan_normalize_backward(plan, &norm, args->dy, args->mean, &rstd,
                                   (BoolArray){(const bool[]){true, true, true}, 3},
                                   (Tensor *[]){args->pd_x, args->pd_gamma, args->pd_beta});
}
