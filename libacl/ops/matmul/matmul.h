/* NumPy's rules for products of vectors, matrices and batches. */
#pragma once

#include "plan/plan.h"

/* out = alpha * product + beta * tensor. */
typedef struct Addend {
    const Tensor *tensor; /* may be null */
    const Scalar *alpha, *beta;
} Addend;

Status plan_matmul_adding(Plan *plan, const Tensor *a, const Tensor *b, Addend addend, Tensor *out);
