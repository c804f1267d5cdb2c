/* Normalisations over the last axes. */
#include "ops/normalization/layer.h"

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
        return INVALID("%s is %s; make it one or more of the last dimensions of %s's shape, %s",
                       name, DIMS_TEXT(last.values, last.count), input->name,
                       SHAPE_TEXT(&input->shape));
    }
    *norm = norm_from_axis(input, input->rank - (int)last.count, epsilon);
    return ACL_SUCCESS;
}

Status plan_layer_norm(Plan *plan, const Tensor *input, IntArray normalized_shape,
                       const Tensor *weight, const Tensor *bias, double eps, Tensor *out,
                       Tensor *mean_out, Tensor *rstd_out) {
    Norm norm;
    TRY(read_last_axes(input, normalized_shape, "normalizedShape", eps, &norm));
    norm.weight = weight;
    norm.bias = bias;
    return plan_normalize(plan, &norm, NULL, out, mean_out, rstd_out);
}

Status plan_layer_norm_backward(Plan *plan, const Tensor *grad_out, const Tensor *input,
                                IntArray normalized_shape, const Tensor *mean, const Tensor *rstd,
                                const Tensor *weight, const Tensor *bias, BoolArray output_mask,
                                Tensor *grad_input, Tensor *grad_weight, Tensor *grad_bias) {
    Norm norm;
    TRY(read_last_axes(input, normalized_shape, "normalizedShape", 0, &norm));
    if (bias != NULL) {
        TRY(require_shape(bias, &norm.parameters));
    }
    norm.weight = weight;
    return plan_normalize_backward(plan, &norm, grad_out, mean, rstd, output_mask,
                                   (Tensor *[]){grad_input, grad_weight, grad_bias});
}

static Status read_rms_norm(const Tensor *x, const Tensor *gamma, double epsilon, Norm *norm) {
    TRY(read_last_axes(x, (IntArray){gamma->dims, gamma->rank}, "gamma's shape", epsilon, norm));
    norm->weight = gamma;
    norm->options.keeps_mean = true;
    return ACL_SUCCESS;
}

Status plan_rms_norm(Plan *plan, const Tensor *x, const Tensor *gamma, double epsilon, Tensor *y,
                     Tensor *rstd_out) {
    Norm norm;
    TRY(read_rms_norm(x, gamma, epsilon, &norm));
    return plan_normalize(plan, &norm, NULL, y, NULL, rstd_out);
}

Status plan_add_rms_norm(Plan *plan, const Tensor *x1, const Tensor *x2, const Tensor *gamma,
                         double epsilon, Tensor *y_out, Tensor *rstd_out, Tensor *x_out) {
    TRY(require_shape(x2, &x1->shape));
    TRY(MAP(plan, add, x_out, x1, x2));
    return plan_rms_norm(plan, x_out, gamma, epsilon, y_out, rstd_out);
}

Status plan_rms_norm_grad(Plan *plan, const Tensor *dy, const Tensor *x, const Tensor *rstd,
                          const Tensor *gamma, Tensor *dx, Tensor *dgamma) {
    Norm norm;
    TRY(read_rms_norm(x, gamma, 0, &norm));
    BoolArray mask = {(const bool[]){true, true, false}, 3};
    return plan_normalize_backward(plan, &norm, dy, NULL, rstd, mask,
                                   (Tensor *[]){dx, dgamma, NULL});
}

Status plan_single_layer_norm(Plan *plan, const Tensor *x, const Tensor *gamma, const Tensor *beta,
                              int64_t norm_axis, int64_t params_axis, double epsilon, Tensor *y,
                              Tensor *mean, Tensor *variance) {
    int first = 0, first_of_parameters = 0;
    TRY(read_axis(x, norm_axis, "begin_norm_axis", &first));
    TRY(read_axis(x, params_axis, "begin_params_axis", &first_of_parameters));
    Norm norm = norm_from_axis(x, first, epsilon);
    norm.options.saves_variance = true;
    if (first == first_of_parameters) {
        norm.weight = gamma;
        norm.bias = beta;
        return plan_normalize(plan, &norm, NULL, y, mean, variance);
    }
    Shape parameters = norm_from_axis(x, first_of_parameters, epsilon).parameters;
    TRY(require_shape(gamma, &parameters));
    TRY(require_shape(beta, &parameters));
    DType real = line_real_dtype(x->dtype);
    Tensor wide = TEMPORARY_OF(real), standard = TEMPORARY;
    TRY(plan_copy(plan, x, &wide));
    norm.input = &wide;
    TRY(plan_normalize(plan, &norm, NULL, &standard, mean, variance));
    return MAP_AS(plan, add_scaled, real, y, beta, &standard, gamma);
}
