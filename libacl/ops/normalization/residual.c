/* Normalisations over the last axes, of a sum or with an offset weight. */
#include "engines/map/map.h"
#include "ops/normalization/engine.h"
#include "plan/arguments.h"
#include "plans_normalization.h"

static const bool ALL_GRADIENTS[] = {true, true, true};

/* A temporary of at least float32, which messages call by the name of `model`. */
static Tensor wide_like(const Tensor *model) {
    Tensor wide = TEMPORARY_OF(line_real_dtype(model->dtype));
    wide.name = model->name;
    return wide;
}

static Status plan_sum(Plan *plan, const Tensor *x1, const Tensor *x2, Tensor *sum) {
    TRY(require_shape(x2, &x1->shape));
    return MAP(plan, add, sum, x1, x2);
}

static Status read_layer_norm(const Tensor *x, const Tensor *gamma, const Tensor *beta,
                              double epsilon, Norm *norm) {
    TRY(read_rms_norm(x, gamma, epsilon, norm));
    norm->options.keeps_mean = false;
    norm->bias = beta;
    return ACL_SUCCESS;
}

Status plan_inplace_add_rms_norm(Plan *plan, const InplaceAddRmsNormArguments *args) {
    return plan_add_rms_norm(plan, &(AddRmsNormArguments){.x1 = args->x1,
                                                          .x2 = args->x2,
                                                          .gamma = args->gamma,
                                                          .epsilon = args->epsilon,
                                                          .y_out = args->x1,
                                                          .rstd_out = args->rstd_out,
                                                          .x_out = args->x2});
}

Status plan_add_rms_norm_cast(Plan *plan, const AddRmsNormCastArguments *args) {
    Norm norm;
    Tensor wide = wide_like(args->x1);
    TRY(plan_sum(plan, args->x1, args->x2, args->x_out));
    TRY(plan_copy(plan, args->x_out, &wide));
    TRY(read_rms_norm(&wide, args->gamma, args->epsilon, &norm));
    TRY(plan_normalize(plan, &norm, NULL, args->y1_out, NULL, args->rstd_out));
    TRY(plan_output(plan, args->y2_out, args->x1->dtype, &wide.shape));
    return plan_copy(plan, args->y1_out, args->y2_out);
}

Status plan_gemma_rms_norm(Plan *plan, const GemmaRmsNormArguments *args) {
    Norm norm;
    Tensor weight = TEMPORARY;
    TRY(read_rms_norm(args->x, args->gamma, args->epsilon, &norm));
    TRY(MAP_AS(plan, add, line_real_dtype(args->x->dtype), &weight, args->gamma, REAL(1)));
    norm.weight = &weight;
    return plan_normalize(plan, &norm, NULL, args->y, NULL, args->rstd_out);
}

Status plan_add_layer_norm(Plan *plan, const AddLayerNormArguments *args) {
    if (args->bias != NULL) {
        return INVALID("bias is given; pass null, and add it to x1 or x2");
    }
    Norm norm;
    Tensor unwanted = TEMPORARY, *sum = args->x_out != NULL ? args->x_out : &unwanted;
    TRY(read_layer_norm(args->x1, args->gamma, args->beta, args->epsilon, &norm));
    TRY(plan_sum(plan, args->x1, args->x2, sum));
    norm.input = sum;
    return plan_normalize(plan, &norm, NULL, args->y_out, args->mean_out, args->rstd_out);
}

Status plan_add_layer_norm_grad(Plan *plan, const AddLayerNormGradArguments *args) {
    Norm norm;
    Tensor sum = TEMPORARY;
    TRY(read_layer_norm(args->x1, args->gamma, NULL, 0, &norm));
    TRY(plan_sum(plan, args->x1, args->x2, &sum));
    TRY(plan_output(plan, args->dx, sum.dtype, &sum.shape));
    Tensor wide = sum, grad = *args->dx;
    if (args->dsum != NULL) {
        TRY(require_shape(args->dsum, &sum.shape));
    }
    if (args->dsum != NULL && sum.dtype != line_real_dtype(sum.dtype)) {
        /* The two gradients may cancel, so their sum is rounded once. */
        wide = grad = wide_like(&sum);
        TRY(plan_copy(plan, &sum, &wide));
    }
    norm.input = &wide;
    TRY(plan_normalize_backward(plan, &norm, args->dy, args->mean, args->rstd,
                                (BoolArray){ALL_GRADIENTS, 3},
                                (Tensor *[]){&grad, args->dgamma, args->dbeta}));
    return args->dsum != NULL ? MAP(plan, add, args->dx, &grad, args->dsum) : ACL_SUCCESS;
}

static Status plan_deep_sum(Plan *plan, const Tensor *x, const Tensor *gx, double alpha,
                            Tensor *sum) {
    TRY(require_shape(gx, &x->shape));
    *sum = wide_like(x);
    return MAP_AS(plan, add_scaled, sum->dtype, sum, gx, x, REAL(alpha));
}

Status plan_deep_norm(Plan *plan, const DeepNormArguments *args) {
    Norm norm;
    Tensor sum;
    TRY(plan_deep_sum(plan, args->x, args->gx, args->alpha, &sum));
    TRY(read_layer_norm(&sum, args->gamma, args->beta, args->epsilon, &norm));
    TRY(plan_output(plan, args->y_out, args->x->dtype, &sum.shape));
    return plan_normalize(plan, &norm, NULL, args->y_out, args->mean_out, args->rstd_out);
}

Status plan_deep_norm_grad(Plan *plan, const DeepNormGradArguments *args) {
    Norm norm;
    Tensor sum, grad = TEMPORARY;
    TRY(plan_deep_sum(plan, args->x, args->gx, args->alpha, &sum));
    TRY(read_layer_norm(&sum, args->gamma, NULL, 0, &norm));
    TRY(plan_output(plan, args->dx, args->x->dtype, &sum.shape));
    TRY(plan_output(plan, args->dgx, args->gx->dtype, &sum.shape));
    TRY(plan_normalize_backward(plan, &norm, args->dy, args->mean, args->rstd,
                                (BoolArray){ALL_GRADIENTS, 3},
                                (Tensor *[]){&grad, args->dgamma, args->dbeta}));
    TRY(plan_copy(plan, &grad, args->dgx));
    return MAP(plan, mul, args->dx, &grad, REAL(args->alpha));
}
