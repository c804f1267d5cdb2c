/* Attention to the keys that a call selects, in time proportional to their number. */
#pragma once

#include "ops/sparse_attention/call.h"

/* Each query's largest score and its sum of weights: float32 [B, N, rows, 1]. */
typedef struct Statistics {
    Tensor maxima, sums;
} Statistics;

/* New temporaries, as they are for queries that see no key. */
Status plan_empty_statistics(Plan *plan, const Selection *selection, int64_t heads,
                             Statistics *statistics);

/* Declares `out`, in the queries' layout. `sinks` is [N], or null. */
Status plan_sparse_attention(Plan *plan, const SparseCall *call, const Tensor *sinks, Tensor *out,
                             Statistics *statistics);

/* In the caller's layouts. Those of the rotary parts are empty or null if the call has none. */
typedef struct SparseGradients {
    const Tensor *out, *out_grad;
    Tensor *queries[SCORE_PARTS], *keys[SCORE_PARTS], *values;
} SparseGradients;

Status plan_sparse_gradients(Plan *plan, const SparseCall *call, const Statistics *statistics,
                             const SparseGradients *gradients);
