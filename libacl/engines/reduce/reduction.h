/* What to fold, and how. */
#pragma once

#include "engines/reduce/kernel.h"
#include "tensor/tensor.h"

#define AXIS(axis) (1U << (axis))

static inline unsigned all_axes(const Tensor *tensor) {
    return AXIS(tensor->rank) - 1;
}

typedef struct Reduction {
    const ReduceKernel *kernel;
    DType dtype;    /* the elements are taken as this type */
    DType result;   /* the results are rounded to this one */
    unsigned axes;  /* one bit each; with none, each element is folded alone */
    bool keep_axes; /* as axes of one element */

    /* For kernels that take one: a stored tensor that broadcasts to the result, axes kept. */
    const Tensor *parameter;

    double divisor, root; /* a floating result is (fold / divisor) ^ (1 / root) */
} Reduction;

#define REDUCTION(kernel, dtype, axes, keep_axes) \
    ((Reduction){REDUCE_KERNEL(kernel), (dtype), (dtype), (axes), (keep_axes), NULL, 1, 1})
