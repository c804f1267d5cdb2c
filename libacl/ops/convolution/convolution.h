/* Convolutions of [image, channel, one to three spatial axes], with PyTorch's arguments. */
#pragma once

#include "plan/plan.h"

/* A list has one entry for all the spatial axes, or one for each. `padding` may also have two for
 * each: before and after. */
typedef struct Convolution {
    IntArray stride, padding, dilation, output_padding;
    bool transposed;
    int64_t groups;
} Convolution;

/* `bias` may be null. */
Status plan_convolve(Plan *plan, Convolution convolution, const Tensor *input, const Tensor *weight,
                     const Tensor *bias, Tensor *out);

/* The transpose of a convolution whose input has the shape that `out` already has. */
Status plan_convolve_back(Plan *plan, Convolution convolution, const Tensor *input,
                          const Tensor *weight, const Tensor *bias, Tensor *out);

/* `grads` are those of the input, the weight and the bias, and null where not wanted. */
Status plan_convolve_gradients(Plan *plan, Convolution convolution, const Tensor *grad,
                               const Tensor *input, const Tensor *weight, Tensor *const grads[3]);
