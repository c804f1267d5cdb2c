/* Sorts and order statistics. */
#include "engines/map/stage.h"
#include "ops/sorting/rank.h"
#include "plan/arguments.h"
#include "plans_sorting.h"

#include <math.h>

Status plan_sort(Plan *plan, const SortArguments *args) {
    Ranking ranking = {.descending = args->descending};
    TRY(read_axis(args->self, args->dim, "dim", &ranking.axis));
    ranking.count = row_length(args->self, ranking.axis);
    return plan_ranking(plan, args->self, ranking, args->values_out, args->indices_out);
}

Status plan_argsort(Plan *plan, const ArgsortArguments *args) {
    return plan_sort(plan, &(SortArguments){.self = args->self,
                                            .dim = args->dim,
                                            .descending = args->descending,
                                            .indices_out = args->out});
}

static Status require_k(const Tensor *self, Ranking ranking, int lowest) {
    int64_t length = row_length(self, ranking.axis);
    if (ranking.count < lowest || ranking.count > length) {
        return INVALID("k is %" PRId64 "; give from %d to the length of dim, which is %" PRId64,
                       ranking.count, lowest, length);
    }
    return ACL_SUCCESS;
}

Status plan_topk(Plan *plan, const TopkArguments *args) {
    const Tensor *self = args->self;
    if (args->hint != 1) {
        return INVALID("hint is %" PRId64 ", whose meaning is not known; pass 1", args->hint);
    }
    Ranking ranking = {.count = args->k, .descending = args->largest};
    TRY(read_axis(self, args->dim, "dim", &ranking.axis));
    TRY(require_k(self, ranking, 0));
    if (self->rank == 0) {
        ranking.count = 1; /* the outputs have rank 0 too, and so one element */
    }
    return plan_ranking(plan, self, ranking, args->values_out, args->indices_out);
}

Status plan_kthvalue(Plan *plan, const KthvalueArguments *args) {
    Ranking ranking = {.count = args->k, .pick = PICK_LAST, .drops_axis = !args->keepdim};
    TRY(read_axis(args->self, args->dim, "dim", &ranking.axis));
    TRY(require_k(args->self, ranking, 1));
    return plan_ranking(plan, args->self, ranking, args->values_out, args->indices_out);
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

Status plan_median(Plan *plan, const MedianArguments *args) {
    return median_of_all(plan, PICK_MEDIAN, args->self, args->out);
}

Status plan_nan_median(Plan *plan, const NanMedianArguments *args) {
    return median_of_all(plan, PICK_MEDIAN_OF_NUMBERS, args->self, args->out);
}

Status plan_median_dim(Plan *plan, const MedianDimArguments *args) {
    return median_along(plan, PICK_MEDIAN, args->self, args->dim, args->keepdim, args->values_out,
                        args->indices_out);
}

Status plan_nan_median_dim(Plan *plan, const NanMedianDimArguments *args) {
    return median_along(plan, PICK_MEDIAN_OF_NUMBERS, args->self, args->dim, args->keepdim,
                        args->values_out, args->indices_out);
}

Status plan_single_sort_v2(Plan *plan, const SingleSortV2Arguments *args) {
    Ranking ranking = {.descending = args->descending};
    TRY(read_axis(args->x, args->axis, "axis", &ranking.axis));
    ranking.count = row_length(args->x, ranking.axis);
    return plan_ranking(plan, args->x, ranking, args->y, NULL);
}
