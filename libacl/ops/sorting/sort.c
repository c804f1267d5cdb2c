/* Sorts and order statistics. */
#include "engines/map/stage.h"
#include "ops/sorting/rank.h"
#include "plan/arguments.h"
#include "plans_sorting.h"

#include <math.h>

Status plan_sort(Plan *plan, const Tensor *self, bool stable, int64_t dim, bool descending,
                 Tensor *valuesOut, Tensor *indicesOut) {
    (void)stable;
    Ranking ranking = {.descending = descending};
    TRY(read_axis(self, dim, "dim", &ranking.axis));
    ranking.count = row_length(self, ranking.axis);
    return plan_ranking(plan, self, ranking, valuesOut, indicesOut);
}

Status plan_argsort(Plan *plan, const Tensor *self, int64_t dim, bool descending, Tensor *out) {
    return plan_sort(plan, self, true, dim, descending, NULL, out);
}

static Status require_k(const Tensor *self, Ranking ranking, int lowest) {
    int64_t length = row_length(self, ranking.axis);
    if (ranking.count < lowest || ranking.count > length) {
        return INVALID("k is %" PRId64 "; give from %d to the length of dim, which is %" PRId64,
                       ranking.count, lowest, length);
    }
    return ACL_SUCCESS;
}

Status plan_topk(Plan *plan, const Tensor *self, int64_t k, int64_t dim, bool largest, bool sorted,
                 Tensor *valuesOut, Tensor *indicesOut) {
    (void)sorted;
    Ranking ranking = {.count = k, .descending = largest};
    TRY(read_axis(self, dim, "dim", &ranking.axis));
    TRY(require_k(self, ranking, 0));
    if (self->rank == 0) {
        ranking.count = 1; /* the outputs have rank 0 too, and so one element */
    }
    return plan_ranking(plan, self, ranking, valuesOut, indicesOut);
}

Status plan_topk_v2(Plan *plan, const Tensor *self, int64_t k, int64_t dim, bool largest,
                    bool sorted, int64_t hint, Tensor *valuesOut, Tensor *indicesOut) {
    if (hint != 1) {
        return INVALID("hint is %" PRId64 ", whose meaning is not known; pass 1", hint);
    }
    return plan_topk(plan, self, k, dim, largest, sorted, valuesOut, indicesOut);
}

Status plan_kthvalue(Plan *plan, const Tensor *self, int64_t k, int64_t dim, bool keepdim,
                     Tensor *valuesOut, Tensor *indicesOut) {
    Ranking ranking = {.count = k, .pick = PICK_LAST, .drops_axis = !keepdim};
    TRY(read_axis(self, dim, "dim", &ranking.axis));
    TRY(require_k(self, ranking, 1));
    return plan_ranking(plan, self, ranking, valuesOut, indicesOut);
}

static Status median_along(Plan *plan, Pick pick, const Tensor *self, int64_t dim, bool keepdim,
                           Tensor *values, Tensor *indices) {
    Ranking ranking = {.pick = pick, .drops_axis = !keepdim};
    TRY(read_axis(self, dim, "dim", &ranking.axis));
    ranking.count = row_length(self, ranking.axis);
    if (ranking.count == 0) {
        return INVALID("self has the shape %s; a median needs at least one element",
                       SHAPE_TEXT(&self->shape));
    }
    return plan_ranking(plan, self, ranking, values, indices);
}

static Status median_of_all(Plan *plan, Pick pick, const Tensor *self, Tensor *out) {
    if (tensor_count(self) == 0 && dtype_category(self->dtype) == CATEGORY_FLOAT) {
        TRY(plan_output(plan, out, self->dtype, SCALAR_SHAPE));
        return plan_copy(plan, REAL(NAN), out);
    }
    Tensor flat;
    TRY(stage_reshaped(plan, self, SHAPE(tensor_count(self)), &flat));
    return median_along(plan, pick, &flat, 0, false, out, NULL);
}

Status plan_median(Plan *plan, const Tensor *self, Tensor *out) {
    return median_of_all(plan, PICK_MEDIAN, self, out);
}

Status plan_nan_median(Plan *plan, const Tensor *self, Tensor *out) {
    return median_of_all(plan, PICK_MEDIAN_OF_NUMBERS, self, out);
}

Status plan_median_dim(Plan *plan, const Tensor *self, int64_t dim, bool keepdim, Tensor *valuesOut,
                       Tensor *indicesOut) {
    return median_along(plan, PICK_MEDIAN, self, dim, keepdim, valuesOut, indicesOut);
}

Status plan_nan_median_dim(Plan *plan, const Tensor *self, int64_t dim, bool keepdim,
                           Tensor *valuesOut, Tensor *indicesOut) {
    return median_along(plan, PICK_MEDIAN_OF_NUMBERS, self, dim, keepdim, valuesOut, indicesOut);
}
