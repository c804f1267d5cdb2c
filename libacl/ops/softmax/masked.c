/* The softmax of attention scores, with their scale and masks. */
#include "engines/map/map.h"
#include "ops/logic/where.h"
#include "ops/softmax/softmax.h"
#include "plan/arguments.h"
#include "plans_softmax.h"

#include <float.h>
#include <string.h>

typedef struct CausalMask {
    Place mask;
    int64_t columns;
} CausalMask;

static Status run_causal_mask(const void *parameters, const Work *work) {
    const CausalMask *job = parameters;
    for (int64_t row = work->begin; row < work->end; row++) {
        char *bytes = (char *)work_data(work, job->mask) + row * job->columns;
        int64_t seen = min_i64(row + 1, job->columns);
        memset(bytes, 0, (size_t)seen);
        memset(bytes + seen, 1, (size_t)(job->columns - seen));
    }
    return ACL_SUCCESS;
}

static Status require_broadcast(const Tensor *tensor, const Tensor *scores) {
    Shape shape = scores->shape;
    if (!shape_broadcast(&shape, &tensor->shape) || !shape_equal(&shape, &scores->shape)) {
        return INVALID("%s has the shape %s; give it one that broadcasts to that of %s, %s",
                       tensor->name, SHAPE_TEXT(&tensor->shape), scores->name,
                       SHAPE_TEXT(&scores->shape));
    }
    return ACL_SUCCESS;
}

static Status choose_mask(Plan *plan, const ScaledMaskedArguments *args, const Tensor *scores,
                          Tensor *mask) {
    if (!args->fixed_triu_mask) {
        *mask = *args->mask;
        return require_broadcast(mask, scores);
    }
    TRY(require_rank(scores, 2, MAX_RANK));
    int64_t rows = tensor_count(scores) > 0 ? scores->dims[scores->rank - 2] : 1;
    int64_t columns = tensor_count(scores) > 0 ? scores->dims[scores->rank - 1] : 1;
    TRY(plan_temporary(plan, mask, DT_BOOL, SHAPE(rows, columns)));
    CausalMask job = {mask->place, columns};
    return STEP(plan, run_causal_mask, job, rows, columns, WRITES(mask));
}

static Status finish_softmax(Plan *plan, const Tensor *scores, DType dtype, Tensor *out) {
    TRY(plan_output(plan, out, dtype, &scores->shape));
    return plan_softmax_along(plan, scores, -1, out);
}

Status plan_scaled_masked(Plan *plan, const ScaledMaskedArguments *args) {
    Tensor mask, scores = TEMPORARY_OF(DT_F32);
    TRY(choose_mask(plan, args, args->x, &mask));
    TRY(MAP_AS(plan, mul, DT_F32, &scores, args->x, REAL(args->scale)));
    TRY(plan_where(plan, DT_F32, &mask, REAL(-FLT_MAX), &scores, &scores));
    return finish_softmax(plan, &scores, args->x->dtype, args->y);
}

Status plan_scaled_masked_backward(Plan *plan, const ScaledMaskedArguments *args) {
    Tensor mask, gradient = TEMPORARY_OF(DT_F32);
    TRY(choose_mask(plan, args, args->y_grad, &mask));
    TRY(plan_softmax_backward(
        plan, &(SoftmaxBackwardArguments){
                  .grad_output = args->y_grad, .output = args->y, .dim = -1, .out = &gradient}));
    TRY(plan_where(plan, DT_F32, &mask, REAL(0), &gradient, &gradient));
    TRY(plan_output(plan, args->x_grad, args->y_grad->dtype, &gradient.shape));
    return MAP_AS(plan, mul, DT_F32, args->x_grad, &gradient, REAL(args->scale));
}

Status plan_masked_softmax_with_rel_pos_bias(Plan *plan,
                                             const MaskedSoftmaxWithRelPosBiasArguments *args) {
    if (args->scale_value != 1) {
        return INVALID("scaleValue is %g, which is not supported; pass 1, and scale x beforehand",
                       args->scale_value);
    }
    Tensor scores = TEMPORARY_OF(DT_F32);
    TRY(require_broadcast(args->relative_pos_bias, args->x));
    TRY(MAP_AS(plan, add, DT_F32, &scores, args->x, args->relative_pos_bias));
    if (args->atten_mask != NULL) {
        /* With fewer axes, its windows could be taken for heads. */
        TRY(require_rank(args->atten_mask, args->x->rank, args->x->rank));
        TRY(require_broadcast(args->atten_mask, args->x));
        TRY(MAP_AS(plan, add, DT_F32, &scores, &scores, args->atten_mask));
    }
    return finish_softmax(plan, &scores, args->x->dtype, args->out);
}
