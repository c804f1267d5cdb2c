/* What the normalisations share: checking and staging the operands of their kernels. */
#pragma once

#include "engines/lines/lines.h"
#include "ops/normalization/kernels.h"

typedef struct Norm {
    const Tensor *input;
    const Tensor *weight, *bias; /* may be null */
    Lines lines;
    NormOptions options;
    Shape parameters; /* of the weight, the bias and their gradients */
    Shape statistics; /* of the mean and rstd; any other with as many elements will do */
} Norm;

/* For a line through each channel, which is axis 1. */
Status read_batch_norm(const Tensor *input, const Tensor *weight, bool training, double eps,
                       Norm *norm);

/* For lines through the last axes, which are those of `gamma`. */
Status read_rms_norm(const Tensor *x, const Tensor *gamma, double epsilon, Norm *norm);

/* Any output may be null. `running` is the mean and the variance. */
Status plan_normalize(Plan *plan, const Norm *norm, Tensor *const running[2], Tensor *out,
                      Tensor *mean, Tensor *rstd);

/* `grads` are those of the input, the weight and the bias. With frozen statistics, `rstd` is the
 * variance. */
Status plan_normalize_backward(Plan *plan, const Norm *norm, const Tensor *grad, const Tensor *mean,
                               const Tensor *rstd, BoolArray mask, Tensor *const grads[3]);
