/* NumPy's rules for products of vectors, matrices and batches. */
#pragma once

#include "plan/plan.h"

/* out = alpha * product + beta * tensor. */
typedef struct Addend {
    const Tensor *tensor; /* may be null */
    const Scalar *alpha, *beta;
} Addend;

Status plan_matmul_adding(Plan *plan, const Tensor *a, const Tensor *b, Addend addend, Tensor *out);

/* How integers stand for a matrix: as (value + offset) * scale. */
typedef struct Antiquant {
    const Tensor *scale, *offset; /* the offset may be null */
    int64_t group_size;           /* the rows that share theirs, or 0 for all */
} Antiquant;

/* y = x @ weight + bias, for matrices. The bias may be null. */
Status plan_weight_quant_matmul(Plan *plan, const Tensor *x, const Tensor *weight,
                                Antiquant antiquant, const Tensor *bias, Tensor *y);
