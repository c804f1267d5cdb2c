/* Cross entropy against a weight for every class. */
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/softmax/softmax.h"
#include "plan/arguments.h"
#include "plans_loss.h"

Status plan_single_softmax_cross_entropy_with_logits(
    Plan *plan, const SingleSoftmaxCrossEntropyWithLogitsArguments *args) {
    const Tensor *features = args->features, *labels = args->labels;
    TRY(require_rank(features, 2, 2));
    TRY(require_shape(labels, &features->shape));
    DType wide = dtype_promote(features->dtype, DT_F32);
    Tensor logs = TEMPORARY_OF(wide), terms = TEMPORARY, total = TEMPORARY;
    TRY(plan_log_softmax_along(plan, features, 1, &logs));
    TRY(MAP_AS(plan, mul, wide, &terms, &logs, labels));
    TRY(plan_sum_axes(plan, &terms, AXIS(1), false, &total));
    TRY(MAP(plan, neg, args->loss, &total));

    Tensor weight = TEMPORARY_OF(wide);
    TRY(plan_sum_axes(plan, labels, AXIS(1), true, &weight));
    TRY(MAP(plan, exp, &logs, &logs));
    TRY(MAP(plan, mul, &logs, &logs, &weight));
    return MAP_AS(plan, add_scaled, wide, args->backprop, &logs, labels, REAL(-1));
}
