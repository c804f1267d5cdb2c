/* Negative log likelihood. Only the scores that targets name are read, where they lie, and the
 * arithmetic on those few is in float64. */
#include "ops/loss/nll.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/loss/loss.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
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

static Status run_weigh(const void *parameters, const Work *work) {
    const Targets *targets = parameters;
    const int64_t ignored = targets->ignored, count = targets->class_count;
    const int64_t step = targets->weight_step;
    const LooseI64 *classes = work_data(work, targets->classes.place);
    const char *class_weights = work_data(work, targets->class_weights);
    LooseF64 *weights = work_data(work, targets->weights.place);
    for (int64_t at = work->begin, end = work->end; at < end; at++) {
        int64_t target = classes[at];
        if (target == ignored) {
            weights[at] = -0.0; /* so that its loss, which is negated, is 0.0 */
        } else if ((uint64_t)target < (uint64_t)count) {
            weights[at] = *(const LooseF64 *)(class_weights + target * step);
        } else {
            return KERNEL_FAULT("target holds %" PRId64 " at position %" PRId64 "; use a class "
                                "in [0, %" PRId64 "), or ignoreIndex, which is %" PRId64,
                                target, at, count, ignored);
        }
    }
    return ACL_SUCCESS;
}

/* For the targets [begin, end), whose elements are at `own`. Nearly every score misses the cache,
 * and a short loop keeps many of those in flight. */
static inline __attribute__((always_inline)) void pick_elements(const Pick *pick, const Work *work,
                                                                int64_t begin, int64_t end,
                                                                char *own, int64_t size,
                                                                bool scatters) {
    const int64_t *dims = pick->scores.dims, *strides = pick->scores.strides;
    const int64_t ignored = pick->targets.ignored;
    const int64_t class_step = strides[1] * size, column_step = strides[3] * size;
    const LooseI64 *classes = work_data(work, pick->targets.classes.place);
    char *scores = work_data(work, pick->scores.place);
    if (begin >= end) {
        return;
    }
    int64_t row = begin / dims[3], column = begin % dims[3], image = row / dims[2];
    row %= dims[2];
    for (int64_t at = begin; at < end; column = 0) {
        char *first =
            scores + size * (image * strides[0] + row * strides[2]) + column * column_step;
        for (int64_t last = min_i64(end, at + dims[3] - column); at < last;
             at++, first += column_step, own += size) {
            int64_t target = classes[at];
            if (target == ignored) {
                memset(own, 0, (size_t)size);
            } else {
                char *score = first + target * class_step;
                memcpy(scatters ? score : own, scatters ? own : score, (size_t)size);
            }
        }
        if (++row == dims[2]) {
            row = 0;
            image++;
        }
    }
}

static Status run_pick(const void *parameters, const Work *work) {
    const Pick *pick = parameters;
    const int size = dtype_size(pick->scores.dtype);
    const int64_t begin = work->begin, end = work->end;
    char *own = (char *)work_data(work, pick->picked) + begin * size;
    if (size == 4 && !pick->scatters) {
        pick_elements(pick, work, begin, end, own, 4, false);
    } else if (size == 4) {
        pick_elements(pick, work, begin, end, own, 4, true);
    } else if (size == 2) {
        pick_elements(pick, work, begin, end, own, 2, pick->scatters);
    } else {
        pick_elements(pick, work, begin, end, own, size, pick->scatters);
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
    return STEP(plan, run_weigh, *targets, shape_count(&shape), 16, CHECKS(&targets->classes),
                READS(&class_weights), WRITES(&targets->weights));
}

static Status plan_pick(Plan *plan, const Targets *targets, const Tensor *scores,
                        const Tensor *picked, bool scatters) {
    Pick pick = {*targets, as_images(scores), picked->place, scatters};
    return STEP(plan, run_pick, pick, tensor_count(picked), 128, READS(&targets->classes),
                scatters ? UPDATES(scores) : READS(scores),
                scatters ? UPDATES(picked) : WRITES(picked));
}

/* An item is a chunk of the targets. It gives the sums of their losses and of their weights. */
typedef struct Fold {
    Pick pick;
    Place sums, totals;
} Fold;

enum { FOLD_CHUNK = 1024 };

static Status run_fold(const void *parameters, const Work *work) {
    const Fold *fold = parameters;
    const Tensor *weights = &fold->pick.targets.weights;
    for (int64_t item = work->begin; item < work->end; item++) {
        const int64_t first = item * FOLD_CHUNK;
        const int64_t count = min_i64(FOLD_CHUNK, tensor_count(weights) - first);
        const LooseF64 *own = (const LooseF64 *)work_data(work, weights->place) + first;
        float picked[FOLD_CHUNK];
        pick_elements(&fold->pick, work, first, first + count, (char *)picked, sizeof(float),
                      false);
        double sum = 0, total = 0;
        for (int64_t i = 0; i < count; i++) {
            sum -= own[i] * picked[i]; // NOLINT(*UndefinedBinaryOperatorResult): all were picked
            total += own[i];
        }
        ((LooseF64 *)work_data(work, fold->sums))[item] = sum;
        ((LooseF64 *)work_data(work, fold->totals))[item] = total;
    }
    return ACL_SUCCESS;
}

/* For float32 scores. */
static Status plan_fold(Plan *plan, const Targets *targets, const Tensor *scores, Tensor *sums,
                        Tensor *totals) {
    int64_t count = tensor_count(&targets->weights), chunks = ceil_div(count, FOLD_CHUNK);
    TRY(plan_temporary(plan, sums, DT_F64, SHAPE(chunks)));
    TRY(plan_temporary(plan, totals, DT_F64, SHAPE(chunks)));
    Fold fold = {{.targets = *targets, .scores = as_images(scores)}, sums->place, totals->place};
    return STEP(plan, run_fold, fold, chunks, 48 * min_i64(count, FOLD_CHUNK),
                READS(&targets->classes), READS(&targets->weights), READS(scores), WRITES(sums),
                WRITES(totals));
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

    Tensor picked, totals, terms = TEMPORARY, sum = TEMPORARY, total = TEMPORARY;
    if (reduction != LOSS_NONE && self->dtype == DT_F32) {
        TRY(plan_fold(plan, &targets, self, &terms, &totals));
        weights = &totals;
    } else {
        TRY(plan_temporary(plan, &picked, self->dtype, &weights->shape));
        TRY(plan_pick(plan, &targets, self, &picked, false));
        TRY(MAP_AS(plan, nll_term, DT_F64, &terms, weights, &picked, REAL(1)));
    }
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
