/* Shortens the rows of an embedding table that are about to be used. */
#include "engines/map/copy.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/indexing/lookup.h"
#include "ops/reduction/norm.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_embedding.h"

typedef struct Limit {
    Place norms;
    double largest;
} Limit;

/* Turns each norm into its row's factor. */
static Status run_factors(const void *parameters, const Work *work) {
    const Limit *limit = parameters;
    LooseF64 *norms = work_data(work, limit->norms);
    for (int64_t row = work->begin; row < work->end; row++) {
        norms[row] = norms[row] > limit->largest ? limit->largest / (norms[row] + 1e-7) : 1;
    }
    return ACL_SUCCESS;
}

static Status plan_factors(Plan *plan, const Tensor *rows, double largest, double order,
                           Tensor *factors) {
    TRY(plan_vector_norm(plan, rows, REAL(order), (IntArray){(const int64_t[]){1}, 1}, true,
                         DT_NONE, factors));
    TRY(stage_input(plan, factors, DT_F64, factors));
    Limit limit = {factors->place, largest};
    return STEP(plan, run_factors, limit, rows->dims[0], 16, UPDATES(factors));
}

/* The rows that `indices` do not name get the factor 1. */
static Status keep_named_factors(Plan *plan, const Tensor *indices, Tensor *factors) {
    Tensor named = TEMPORARY;
    Lookup lookup;
    TRY(lookup_slices(plan, factors, 0, indices, NEGATIVES_COUNT_FROM_END, &lookup));
    TRY(plan_pick(plan, &lookup, &named));
    TRY(plan_copy(plan, REAL(1), factors));
    return plan_put(plan, &lookup, &named, NULL);
}

/* Works on the whole table or on the named rows, whichever are fewer. A row that is named twice is
 * written twice, with the same values. */
Status plan_embedding_renorm(Plan *plan, const EmbeddingRenormArguments *args) {
    Tensor *self = args->self;
    TRY(require_rank(self, 2, 2));
    DType wide = dtype_promote(self->dtype, DT_F32);
    Tensor flat, rows = TEMPORARY, factors = TEMPORARY;
    TRY(stage_reshaped(plan, args->indices, SHAPE(tensor_count(args->indices)), &flat));
    if (flat.dims[0] > self->dims[0] && tensor_count(self) > 0) {
        TRY(plan_factors(plan, self, args->max_norm, args->norm_type, &factors));
        TRY(keep_named_factors(plan, &flat, &factors));
        return MAP_AS(plan, mul, wide, self, self, &factors);
    }
    Lookup lookup;
    TRY(lookup_slices(plan, self, 0, &flat, NEGATIVES_COUNT_FROM_END, &lookup));
    TRY(plan_pick(plan, &lookup, &rows));
    if (tensor_count(&rows) == 0) {
        return ACL_SUCCESS;
    }
    TRY(plan_factors(plan, &rows, args->max_norm, args->norm_type, &factors));
    TRY(MAP_AS(plan, mul, wide, &rows, &rows, &factors));
    return plan_put(plan, &lookup, &rows, NULL);
}
