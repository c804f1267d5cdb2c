/* A softmax between a sum and a dropout, as in attention. */
#include "engines/map/map.h"
#include "ops/random/masks.h"
#include "ops/softmax/softmax.h"
#include "plan/arguments.h"
#include "plans_softmax.h"

static Status read_one_axis(const Tensor *x, IntArray axes, const char *name, int *axis) {
    if (axes.count != 1) {
        return INVALID_ARGUMENT(name, "is %s; give one axis", DIMS_TEXT(axes.values, axes.count));
    }
    return read_axis(x, axes.values[0], name, axis);
}

static Status read_scale(double keep_prob, double *scale) {
    TRY(require_keep_prob(keep_prob, "input_keep_prob"));
    *scale = keep_prob > 0 ? 1 / keep_prob : 0;
    return ACL_SUCCESS;
}

Status plan_single_axpy_with_softmax_and_drop_out_do_mask(
    Plan *plan, const SingleAxpyWithSoftmaxAndDropOutDoMaskArguments *args) {
    int axis = 0;
    double scale = 0;
    TRY(read_scale(args->input_keep_prob, &scale));
    Tensor sum = TEMPORARY;
    TRY(MAP_AS(plan, add_scaled, dtype_promote(args->x1->dtype, DT_F32), &sum, args->x1, args->x2,
               REAL(args->alpha)));
    TRY(read_one_axis(&sum, args->axis, "axis", &axis));
    TRY(plan_softmax_along(plan, &sum, axis, &sum));
    TRY(plan_output(plan, args->softmax, sum.dtype, &sum.shape));
    TRY(plan_copy(plan, &sum, args->softmax));
    return plan_byte_mask(plan, &sum, args->mask, REAL(scale), args->y);
}

Status plan_single_dropout_with_muls_and_softmax_grad(
    Plan *plan, const SingleDropoutWithMulsAndSoftmaxGradArguments *args) {
    int axis = 0;
    double scale = 0;
    TRY(read_scale(args->input_keep_prob, &scale));
    TRY(read_one_axis(args->softmax, args->axes, "axes", &axis));
    Tensor kept = TEMPORARY;
    TRY(plan_byte_mask(plan, args->grad, args->mask, REAL(scale * args->alpha), &kept));
    return plan_softmax_backward(
        plan, &(SoftmaxBackwardArguments){
                  .grad_output = &kept, .output = args->softmax, .dim = axis, .out = args->y});
}
