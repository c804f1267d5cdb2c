/* Sequences, standardised by the part of each that is not padding. */
#include "engines/indices/indices.h"
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/creation/sequence.h"
#include "ops/logic/where.h"
#include "plan/arguments.h"
#include "plans_normalization.h"

#include <string.h>

/* mean = the sum over `axes` of x where it counts, over `divisor`. */
static Status plan_counted_mean(Plan *plan, const Tensor *x, const Tensor *counts, unsigned axes,
                                const Tensor *divisor, Tensor *mean) {
    Tensor counted = TEMPORARY;
    *mean = TEMPORARY;
    TRY(plan_where(plan, dtype_promote(x->dtype, DT_F32), counts, x, REAL(0), &counted));
    TRY(plan_sum_axes(plan, &counted, axes, true, mean));
    return MAP(plan, div, mean, mean, divisor);
}

Status plan_single_normalize_batch(Plan *plan, const SingleNormalizeBatchArguments *args) {
    const Tensor *x = args->x;
    bool is_joint = strcmp(args->normalize_type, "all_features") == 0;
    if (!is_joint && strcmp(args->normalize_type, "per_feature") != 0) {
        return INVALID_ARGUMENT("normalize_type", "is \"%.40s\"; use per_feature or all_features",
                                args->normalize_type);
    }
    TRY(require_rank(x, 3, 3));
    TRY(require_shape(args->seq_len, SHAPE(x->dims[0])));
    if (tensor_count(x) == 0) {
        return require_shape(args->y, &x->shape);
    }
    Tensor lengths, places = TEMPORARY_OF(DT_F64), counts = TEMPORARY, count = TEMPORARY;
    TRY(plan_checked_indices(plan, args->seq_len, x->dims[2] + 1, NEGATIVES_FAULT, &lengths));
    tensor_set_shape(&lengths, SHAPE(x->dims[0], 1, 1));
    TRY(plan_evenly_spaced(plan, REAL(0.5), REAL((double)x->dims[2] - 0.5), x->dims[2], &places));
    TRY(MAP(plan, lt, &counts, &places, &lengths));
    TRY(MAP(plan, mul, &count, &lengths, INTEGER(is_joint ? x->dims[1] : 1)));

    unsigned axes = AXIS(2) | (is_joint ? AXIS(1) : 0);
    Tensor mean, spread, centred = TEMPORARY, squares = TEMPORARY;
    TRY(plan_counted_mean(plan, x, &counts, axes, &count, &mean));
    TRY(MAP(plan, sub, &centred, x, &mean));
    TRY(MAP(plan, mul, &squares, &centred, &centred));
    TRY(MAP(plan, sub, &count, &count, INTEGER(1)));
    TRY(plan_counted_mean(plan, &squares, &counts, axes, &count, &spread));
    TRY(MAP(plan, sqrt, &spread, &spread));
    TRY(MAP(plan, add, &spread, &spread, REAL(args->epsilon)));
    return MAP(plan, div, args->y, &centred, &spread);
}
