/* The cross entropy of logits with a distribution. */
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "plan/arguments.h"
#include "plans_loss.h"
#include "plans_softmax.h"

Status plan_softmax_cross_entropy_with_logits(Plan *plan, const Tensor *features,
                                              const Tensor *labels, Tensor *loss,
                                              Tensor *backprop) {
    TRY(require_rank(features, 2, 2));
    TRY(require_shape(labels, &features->shape));
    TRY(require_same_dtype(labels, features));
    TRY(plan_output(plan, backprop, features->dtype, &features->shape));
    DType wide = dtype_promote(features->dtype, DT_F32);
    Tensor terms = TEMPORARY_OF(wide);
    TRY(plan_softmax(plan, features, 1, &terms));
    TRY(MAP_AS(plan, sub, wide, backprop, &terms, labels));
    TRY(plan_log_softmax(plan, features, 1, &terms));
    TRY(MAP_AS(plan, mul, wide, &terms, &terms, labels));
    Reduction negated_sum = REDUCTION(sum, wide, AXIS(1), false);
    negated_sum.result = features->dtype;
    negated_sum.divisor = -1;
    return plan_reduce(plan, &negated_sum, &terms, loss);
}
