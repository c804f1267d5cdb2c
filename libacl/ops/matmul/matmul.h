/* NumPy's rules for products of vectors, matrices and batches. */
#pragma once

#include "plan/plan.h"

/* out = alpha * product + beta * tensor. */
typedef struct Addend {
    const Tensor *tensor; /* may be null */
    const Scalar *alpha, *beta;
} Addend;

#define NO_ADDEND ((Addend){NULL, INTEGER(1), INTEGER(0)})

Status plan_matmul_adding(Plan *plan, const Tensor *a, const Tensor *b, Addend addend, Tensor *out);

static inline Status plan_matmul(Plan *plan, const Tensor *a, const Tensor *b, Tensor *out) {
    return plan_matmul_adding(plan, a, b, NO_ADDEND, out);
}

/* The same, for operands that must have these ranks. */
Status plan_ranked_product(Plan *plan, const Tensor *a, int a_rank, const Tensor *b, int b_rank,
                           Addend addend, Tensor *out);
