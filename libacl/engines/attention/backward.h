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

/* A thread's scratch, which depends only on the sizes of the heads. */
Status backward_scratch(Problem problem, int64_t *bytes);

/* How many float32 copies of dq are summed. `heads` counts the key heads of the whole batch. */
int64_t count_dq_parts(int64_t heads, int64_t keys);
