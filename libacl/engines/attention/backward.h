/* The backward step: the gradients of the queries, keys, values and shift. */
#pragma once

#include "engines/attention/problem.h"

typedef struct BackwardTensors {
    const Tensor *dy, *out;      /* output_shape() */
    const Tensor *maxima, *sums; /* statistics_shape() */

    /* Declared already, each in its operand's shape. `dshift` may be null. */
    Tensor *dq, *dk, *dv, *dshift;
} BackwardTensors;

Status plan_backward(Plan *plan, const Problem *problem, const BackwardTensors *tensors);
