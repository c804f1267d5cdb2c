/* The training form, which saves the softmax's statistics, and its gradient. */
#include "engines/attention/backward.h"
#include "engines/attention/forward.h"
#include "engines/map/map.h"
#include "engines/reduce/reduce.h"
#include "ops/attention/call.h"
#include "plan/arguments.h"
#include "tensor/view.h"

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

/* Over a head's queries, the sum of -(the sink's probability) * (dy . out). */
static Status plan_sink_gradient(Plan *plan, const Problem *problem, const Tensor *sinks,
                                 const BackwardTensors *tensors, Tensor *gradient) {
    int64_t heads = problem->scores.dims[1];
    Tensor dy = view_heads(problem, tensors->dy, heads),
           out = view_heads(problem, tensors->out, heads);
    Tensor maxima = view_select(tensors->maxima, 3, 0), sums = view_select(tensors->sums, 3, 0);
    Tensor by_head = view_unsqueeze(sinks, 1);
    Tensor products = TEMPORARY_OF(DT_F32), dots = products, shares = products;
    TRY(MAP_AS(plan, mul, DT_F32, &products, &dy, &out));
    TRY(plan_sum_axes(plan, &products, AXIS(3), false, &dots));
    TRY(MAP_AS(plan, sub, DT_F32, &shares, &by_head, &maxima));
    TRY(MAP(plan, exp, &shares, &shares));
    TRY(MAP(plan, div, &shares, &shares, &sums));
    TRY(MAP(plan, addcmul, &shares, REAL(0), &shares, &dots, REAL(-1)));
    return plan_sum_axes(plan, &shares, AXIS(0) | AXIS(2), false, gradient);
}

Status plan_attention_gradients(Plan *plan, const AttentionCall *call, const Tensor *dy,
                                const Tensor *maxima, const Tensor *sums, const Tensor *out,
                                AttentionGradients gradients) {
    Tensor *dq = gradients.query, *dk = gradients.key, *dv = gradients.value,
           *dshift = gradients.shift;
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
    if (gradients.sinks != NULL && call->sinks != NULL) {
        TRY(plan_sink_gradient(plan, &problem, call->sinks, &tensors, gradients.sinks));
    }
    return plan_backward(plan, &problem, &tensors);
}
