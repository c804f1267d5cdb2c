/* The training form, which saves the softmax's statistics, and its gradient. */
#include "engines/attention/backward.h"
#include "engines/attention/forward.h"
#include "ops/attention/call.h"
#include "plan/arguments.h"

Status plan_attention(Plan *plan, const AttentionCall *call, Tensor *maxima, Tensor *sums,
                      Tensor *unused, Tensor *out) {
    Problem problem;
    TRY(read_problem(plan, call, &problem));
    Shape statistics = statistics_shape(&problem);
    TRY(plan_output(plan, maxima, DT_F32, &statistics));
    TRY(plan_output(plan, sums, DT_F32, &statistics));
    if (unused != NULL) {
        TRY(plan_output(plan, unused, call->query->dtype, SHAPE(0)));
    }
    return plan_forward(plan, &problem, maxima, sums, out);
}

Status plan_attention_gradients(Plan *plan, const AttentionCall *call, const Tensor *dy,
                                const Tensor *maxima, const Tensor *sums, const Tensor *out,
                                Tensor *dq, Tensor *dk, Tensor *dv, Tensor *dshift) {
    Problem problem;
    TRY(read_problem(plan, call, &problem));
    Shape shape = output_shape(&problem), statistics = statistics_shape(&problem);
    TRY(require_shape(dy, &shape));
    TRY(require_shape(out, &shape));
    TRY(require_shape(maxima, &statistics));
    TRY(require_shape(sums, &statistics));
    DType dtype = call->query->dtype;
    TRY(plan_output(plan, dq, dtype, &call->query->shape));
    TRY(plan_output(plan, dk, dtype, &call->key->shape));
    TRY(plan_output(plan, dv, dtype, &call->value->shape));
    BackwardTensors tensors = {dy, out, maxima, sums, dq, dk, dv, NULL};
    if (dshift != NULL && call->shift != NULL) {
        TRY(plan_output(plan, dshift, call->shift->dtype, &call->shift->shape));
        tensors.dshift = dshift;
    } else if (dshift != NULL) {
        TRY(plan_output(plan, dshift, dtype, SHAPE(0)));
    }
    return plan_backward(plan, &problem, &tensors);
}
