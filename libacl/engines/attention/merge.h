/* Joins the results of the same queries over several sets of keys. */
#pragma once

#include "plan/plan.h"

enum { MAX_PARTIALS = 64 };

/* Views whose first three axes number the queries. Statistics are float32. Along their last axis
 * the first element is read, and all are written. */
typedef struct PartialResult {
    Tensor out, maxima;
    Tensor sums; /* zeroed if `maxima` holds log-sum-exps */
} PartialResult;

/* Declared already. Any but `out` may be null. */
typedef struct MergedResult {
    const Tensor *out, *maxima, *sums, *log_sum_exp;
} MergedResult;

/* From 1 to MAX_PARTIALS results, of one shape and type. One that has no weight is not read. */
Status plan_merge_attention(Plan *plan, const PartialResult *partials, int count,
                            MergedResult merged);
