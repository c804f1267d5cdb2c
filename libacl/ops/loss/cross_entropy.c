/* The cross entropy of logits with a distribution. */
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/softmax/softmax.h"
#include "plan/arguments.h"
#include "plans_loss.h"

Status plan_softmax_cross_entropy_with_logits(Plan *plan,
                                              const SoftmaxCrossEntropyWithLogitsArguments *args) {
    const Tensor *features = args->features;
    TRY(require_rank(features, 2, 2));
    TRY(require_shape(args->labels, &features->shape));
    TRY(plan_output(plan, args->backprop, features->dtype, &features->shape));
    DType wide = dtype_promote(features->dtype, DT_F32);
    Tensor terms = TEMPORARY_OF(wide);
    TRY(plan_softmax_along(plan, features, 1, &terms));
    TRY(MAP_AS(plan, sub, wide, args->backprop, &terms, args->labels));
    TRY(plan_log_softmax_along(plan, features, 1, &terms));
    TRY(MAP_AS(plan, mul, wide, &terms, &terms, args->labels));
    Reduction negated_sum = REDUCTION(sum, wide, AXIS(1), false);
    negated_sum.result = features->dtype;
    negated_sum.divisor = -1;
    return plan_reduce(plan, &negated_sum, &terms, args->loss);
}
