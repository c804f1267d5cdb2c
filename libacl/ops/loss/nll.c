/* Negative log likelihood. Only the scores that targets name are read, where they lie, and the
 * arithmetic on those few is in float64. */
#include "ops/loss/nll.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/loss/loss.h"
#include "plan/arguments.h"
#include "plans_loss.h"
#include "tensor/view.h"

#include <string.h>

/* Moves one element for each target between `picked` and that target's class in `scores`. */
typedef struct Pick {
    Targets targets;
    Tensor scores; /* [N, C, H, W] */
    Place picked;
    bool scatters;
} Pick;

static int64_t class_at(const Targets *targets, const Work *work, int64_t at) {
    int64_t value;
    memcpy(&value, (char *)work_data(work, targets->classes.place) + at * 8, sizeof value);
    return value;
}

static Status run_weigh(const void *parameters, const Work *work) {
    const Targets *targets = parameters;
    const char *class_weights = work_data(work, targets->class_weights);
    char *weights = work_data(work, targets->weights.place);
    for (int64_t at = work->begin; at < work->end; at++) {
        int64_t target = class_at(targets, work, at);
        double weight = -0.0; /* so that an ignored target's loss, which is negated, is 0.0 */
        if (target != targets->ignored) {
            if (target < 0 || target >= targets->class_count) {
                return KERNEL_FAULT("target holds %" PRId64 " at position %" PRId64 "; use a class "
                                    "in [0, %" PRId64 "), or ignoreIndex, which is %" PRId64,
                                    target, at, targets->class_count, targets->ignored);
            }
            memcpy(&weight, class_weights + target * targets->weight_step, sizeof weight);
        }
        memcpy(weights + at * sizeof weight, &weight, sizeof weight);
    }
    return ACL_SUCCESS;
}

static Status run_pick(const void *parameters, const Work *work) {
    const Pick *pick = parameters;
    const int64_t *dims = pick->scores.dims, *strides = pick->scores.strides;
    const int size = dtype_size(pick->scores.dtype);
    char *scores = work_data(work, pick->scores.place), *picked = work_data(work, pick->picked);
    for (int64_t at = work->begin; at < work->end;) {
        int64_t row = at / dims[3], column = at % dims[3];
        char *line = scores + size * (row / dims[2] * strides[0] + row % dims[2] * strides[2]);
        for (; column < dims[3] && at < work->end; column++, at++) {
            int64_t target = class_at(&pick->targets, work, at);
            char *own = picked + at * size;
            if (target == pick->targets.ignored) {
                memset(own, 0, size);
                continue;
            }
            char *score = line + size * (target * strides[1] + column * strides[3]);
            char *to = pick->scatters ? score : own, *from = pick->scatters ? own : score;
            if (size == sizeof(float)) { /* needs no call */
                memcpy(to, from, sizeof(float));
            } else {
                memcpy(to, from, size);
            }
        }
    }
    return ACL_SUCCESS;
}

static Tensor as_images(const Tensor *scores) {
    Tensor view = scores->rank == 1 ? view_unsqueeze(scores, 0) : *scores;
    while (view.rank < 4) {
        view = view_unsqueeze(&view, view.rank);
    }
    return view;
}

Status plan_targets(Plan *plan, const Tensor *self, const Tensor *target, const Tensor *weight,
                    int64_t ignore_index, Targets *targets) {
    int class_axis = self->rank > 1;
    Shape shape = reduced_shape(self, AXIS(class_axis), false);
    TRY(require_shape(target, self->rank == 1 && target->rank == 1 ? SHAPE(1) : &shape));
    *targets = (Targets){.class_count = self->dims[class_axis], .ignored = ignore_index};
    TRY(stage_input(plan, target, DT_I64, &targets->classes));

    Tensor class_weights;
    if (weight != NULL) {
        TRY(require_shape(weight, SHAPE(targets->class_count)));
    }
    TRY(stage_input(plan, weight != NULL ? weight : REAL(1), DT_F64, &class_weights));
    targets->class_weights = class_weights.place;
    targets->weight_step = weight != NULL ? sizeof(double) : 0;
    TRY(plan_temporary(plan, &targets->weights, DT_F64, &shape));
    return STEP(plan, run_weigh, *targets, shape_count(&shape), 32, CHECKS(&targets->classes),
                READS(&class_weights), WRITES(&targets->weights));
}

static Status plan_pick(Plan *plan, const Targets *targets, const Tensor *scores,
                        const Tensor *picked, bool scatters) {
    Pick pick = {*targets, as_images(scores), picked->place, scatters};
    return STEP(plan, run_pick, pick, tensor_count(picked), 128, READS(&targets->classes),
                scatters ? UPDATES(scores) : READS(scores),
                scatters ? UPDATES(picked) : WRITES(picked));
}

static Status plan_forward(Plan *plan, const Tensor *self, const Tensor *target,
                           const Tensor *weight, int64_t reduction, int64_t ignore_index,
                           Tensor *out, Tensor *total_weight) {
    Targets targets;
    TRY(require_reduction(reduction));
    TRY(plan_targets(plan, self, target, weight, ignore_index, &targets));
    const Tensor *weights = &targets.weights;
    TRY(plan_output(plan, out, self->dtype,
                    reduction == LOSS_NONE ? &weights->shape : SCALAR_SHAPE));
    TRY(plan_output(plan, total_weight, self->dtype, SCALAR_SHAPE));

    Tensor picked, terms = TEMPORARY, sum = TEMPORARY, total = TEMPORARY;
    TRY(plan_temporary(plan, &picked, self->dtype, &weights->shape));
    TRY(plan_pick(plan, &targets, self, &picked, false));
    TRY(MAP_AS(plan, nll_term, DT_F64, &terms, weights, &picked, REAL(1)));
    if (reduction == LOSS_NONE && self->rank > 1) {
        TRY(plan_copy(plan, &terms, out));
        return plan_copy(plan, REAL(0), total_weight);
    }
    TRY(plan_sum_axes(plan, &terms, all_axes(&terms), false, &sum));
    TRY(plan_sum_axes(plan, weights, all_axes(weights), false, &total));
    TRY(plan_copy(plan, &total, total_weight));
    return reduction == LOSS_MEAN ? MAP(plan, div, out, &sum, &total) : plan_copy(plan, &sum, out);
}

static Status read_single(const Tensor *tensor, Tensor *single) {
    TRY(tensor_count(tensor) == 1 ? ACL_SUCCESS : require_shape(tensor, SCALAR_SHAPE));
    *single = *tensor;
    single->rank = 0;
    return ACL_SUCCESS;
}

static Status plan_backward(Plan *plan, const Tensor *grad_output, const Tensor *self,
                            const Tensor *target, const Tensor *weight, int64_t reduction,
                            int64_t ignore_index, const Tensor *total_weight, Tensor *grad_input) {
    Targets targets;
    Tensor grad = *grad_output, total;
    TRY(require_reduction(reduction));
    TRY(plan_targets(plan, self, target, weight, ignore_index, &targets));
    TRY(reduction == LOSS_NONE && self->rank > 1 ? require_shape(grad_output, &target->shape)
                                                 : read_single(grad_output, &grad));
    TRY(read_single(total_weight, &total));
    TRY(plan_output(plan, grad_input, self->dtype, &self->shape));

    Tensor picked = TEMPORARY_OF(grad_input->dtype);
    TRY(MAP_AS(plan, nll_term, DT_F64, &picked, &targets.weights, &grad,
               reduction == LOSS_MEAN ? &total : REAL(1)));
    TRY(plan_copy(plan, REAL(0), grad_input));
    return plan_pick(plan, &targets, grad_input, &picked, true);
}

Status plan_nll_loss(Plan *plan, const NllLossArguments *args) {
    TRY(require_rank(args->self, 1, 2));
    return plan_forward(plan, args->self, args->target, args->weight, args->reduction,
                        args->ignore_index, args->out, args->total_weight);
}

Status plan_nll_loss_backward(Plan *plan, const NllLossBackwardArguments *args) {
    TRY(require_rank(args->self, 1, 2));
    return plan_backward(plan, args->grad_output, args->self, args->target, args->weight,
                         args->reduction, args->ignore_index, args->total_weight, args->grad_input);
}

Status plan_nll_loss2d(Plan *plan, const NllLoss2dArguments *args) {
    TRY(require_rank(args->self, 4, 4));
    return plan_forward(plan, args->self, args->target, args->weight, args->reduction,
                        args->ignore_index, args->out, args->total_weight);
}

Status plan_nll_loss2d_backward(Plan *plan, const NllLoss2dBackwardArguments *args) {
    TRY(require_rank(args->self, 4, 4));
    return plan_backward(plan, args->grad_output, args->self, args->target, args->weight,
                         args->reduction, args->ignore_index, args->total_weight, args->grad_input);
}
