/* Finds the likeliest tokens of a row, in time linear in its length. */
#pragma once

#include "ops/sampling/kernels.h"
#include "plan/plan.h"

enum { NUCLEUS_BYTES_PER_TOKEN = 24, NUCLEUS_COST_PER_TOKEN = 24 };

typedef struct Limits {
    int64_t k;           /* from 1 to the row's length, or 0 for no limit */
    float p;             /* 1 or more for no limit */
    bool keeps_ties;     /* with the k-th; and among equals, later tokens then rank first */
    bool is_probability; /* the row needs no softmax */
} Limits;

/* It lies in the scratch. Token i has the probability weights[i] / total. */
typedef struct Nucleus {
    int64_t count; /* at least 1 */
    Candidate *tokens;
    LooseF32 *weights;
    double total;
} Nucleus;

static inline bool has_limits(Limits limits) {
    return limits.k > 0 || limits.p < 1;
}

static inline int64_t nucleus_token(const Nucleus *nucleus, int64_t i) {
    return (uint32_t)nucleus->tokens[i];
}

/* The likeliest first; or with no limits, all in the row's order. The row is not empty. */
Nucleus find_nucleus(DType dtype, const void *row, int64_t length, Limits limits, void *scratch);

/* Checks and stages `logits`. */
Status stage_logits(Plan *plan, const Tensor *logits, DType dtype, Tensor *staged);

/* Stages a number for each row of `logits`. If `given` is null, each is `otherwise`. */
Status stage_per_row(Plan *plan, const Tensor *logits, const Tensor *given, const Scalar *otherwise,
                     DType dtype, Tensor *staged);
