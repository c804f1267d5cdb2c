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
