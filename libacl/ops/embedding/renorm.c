/* Shortens the rows of an embedding table that are about to be used. */
#include "ops/arguments.h"
#include "ops/indexing/lookup.h"
#include "ops/map.h"
#include "ops/stage.h"
#include "ops/unaligned.h"
#include "plans_embedding.h"
#include "plans_reduction.h"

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

/* A row that is named twice is written twice, with the same values. */
Status plan_embedding_renorm(Plan *plan, Tensor *self, const Tensor *indices, double maxNorm,
                             double normType) {
    TRY(require_rank(self, 2, 2));
    Tensor flat, rows = TEMPORARY, norms = TEMPORARY;
    Lookup lookup;
    TRY(stage_reshaped(plan, indices, SHAPE(tensor_count(indices)), &flat));
    TRY(lookup_slices(plan, self, 0, &flat, NEGATIVES_COUNT_FROM_END, &lookup));
    TRY(plan_pick(plan, &lookup, &rows));
    if (tensor_count(&rows) == 0) {
        return ACL_SUCCESS;
    }
    TRY(plan_linalg_vector_norm(plan, &rows, REAL(normType), (IntArray){(const int64_t[]){1}, 1},
                                true, DT_NONE, &norms));
    TRY(stage_input(plan, &norms, DT_F64, &norms));
    Limit limit = {norms.place, maxNorm};
    TRY(STEP(plan, run_factors, limit, flat.dims[0], 16));
    TRY(MAP_AS(plan, mul, dtype_promote(self->dtype, DT_F32), &rows, &rows, &norms));
    return plan_put(plan, &lookup, &rows, NULL);
}
