/* The hinge loss between each sample's target classes and its other classes. An item is a sample.
 */
#include "engines/indices/indices.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/loss/loss.h"
#include "plan/arguments.h"
#include "plans_loss.h"

#include <string.h>

typedef struct Margins {
    Place scores, targets, is_target, losses;
    int64_t classes;
} Margins;

static Status run_check(const void *parameters, const Work *work) {
    const Margins *margins = parameters;
    const Label *targets = work_data(work, margins->targets);
    for (int64_t i = work->begin * margins->classes; i < work->end * margins->classes; i++) {
        if (targets[i] < -1 || targets[i] >= margins->classes) {
            return KERNEL_FAULT("target holds %" PRId64 "; use classes from 0 to %" PRId64
                                ", and -1 to end a list",
                                targets[i], margins->classes - 1);
        }
    }
    return ACL_SUCCESS;
}

static Status run_margins(const void *parameters, const Work *work) {
    const Margins *margins = parameters;
    const int64_t classes = margins->classes;
    for (int64_t sample = work->begin; sample < work->end; sample++) {
        const Real *scores = (Real *)work_data(work, margins->scores) + sample * classes;
        const Label *targets = (Label *)work_data(work, margins->targets) + sample * classes;
        uint8_t *is_target = (uint8_t *)work_data(work, margins->is_target) + sample * classes;
        memset(is_target, 0, classes);
        int64_t count = 0;
        for (; count < classes && targets[count] >= 0; count++) {
            is_target[index_within(targets[count], classes)] = 1;
        }
        double total = 0;
        for (int64_t i = 0; i < count; i++) {
            double margin = 1 - scores[index_within(targets[i], classes)];
            for (int64_t other = 0; other < classes; other++) {
                double excess = margin + scores[other];
                total += !is_target[other] && excess > 0 ? excess : 0;
            }
        }
        ((Real *)work_data(work, margins->losses))[sample] = total / (double)classes;
    }
    return ACL_SUCCESS;
}

Status plan_multilabel_margin_loss(Plan *plan, const MultilabelMarginLossArguments *args) {
    const Tensor *self = args->self;
    const Tensor *target = args->target;
    Tensor *is_target = args->is_target;
    TRY(require_reduction(args->reduction));
    TRY(require_rank(self, 0, 2));
    int64_t samples = self->rank == 2 ? self->dims[0] : 1;
    int64_t classes = self->rank > 0 ? self->dims[self->rank - 1] : 1;
    if (classes == 0) {
        return INVALID("self has the shape %s; give it at least one class",
                       SHAPE_TEXT(&self->shape));
    }
    if (self->rank == 2 || target->rank == 2 || tensor_count(target) != classes) {
        TRY(require_shape(target, &self->shape));
    }
    /* torch_npu drops the classes from an empty batch's isTarget. */
    bool flat = samples == 0 && is_target->state == TENSOR_STORED && is_target->rank == 1;
    TRY(plan_output(plan, is_target, self->dtype, flat ? SHAPE(0) : &target->shape));
    Tensor scores, targets, flags, losses;
    TRY(stage_input(plan, self, DT_F64, &scores));
    TRY(stage_input(plan, target, DT_I64, &targets));
    TRY(stage_output(plan, is_target, DT_U8, &flags));
    TRY(plan_temporary(plan, &losses, DT_F64, SHAPE(samples)));
    Margins margins = {scores.place, targets.place, flags.place, losses.place, classes};
    TRY(STEP(plan, run_check, margins, samples, classes * 8, CHECKS(&targets)));
    TRY(STEP(plan, run_margins, margins, samples, classes * 64, READS(&scores), READS(&targets),
             WRITES(&flags), WRITES(&losses)));
    TRY(plan_copy(plan, &flags, is_target));
    bool each = args->reduction == LOSS_NONE && self->rank == 2;
    Reduction total = REDUCTION(sum, DT_F64, each ? 0 : AXIS(0), false);
    total.result = self->dtype;
    total.divisor = args->reduction == LOSS_MEAN ? (double)samples : 1;
    return plan_reduce(plan, &total, &losses, args->out);
}
