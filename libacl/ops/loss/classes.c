/* The cross entropy of logits with classes, in one visit to each row. */
#include "engines/lines/lines.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/loss/class_kernels.h"
#include "ops/loss/loss.h"
#include "ops/loss/nll.h"
#include "plan/arguments.h"
#include "plans_loss.h"

#include <string.h>

typedef struct ClassLoss {
    int reduction;
    Targets targets;
    Tensor total_weight;
} ClassLoss;

static Status read_reduction(const char *name, int *reduction) {
    const char *const names[] = {[LOSS_NONE] = "none", [LOSS_MEAN] = "mean", [LOSS_SUM] = "sum"};
    for (*reduction = 0; *reduction < (int)COUNT_OF(names); ++*reduction) {
        if (strcmp(name, names[*reduction]) == 0) {
            return ACL_SUCCESS;
        }
    }
    return INVALID("reduction is \"%.40s\"; use \"mean\", \"sum\" or \"none\"", name);
}

static Status read_class_loss(Plan *plan, const ClassLossArguments *args, ClassLoss *loss) {
    TRY(require_rank(args->x, 2, 2));
    TRY(read_reduction(args->reduction, &loss->reduction));
    if (!(args->label_smoothing >= 0 && args->label_smoothing <= 1)) {
        return INVALID("labelSmoothing is %g; use 0 to 1", args->label_smoothing);
    }
    if (args->lse_square_scale_for_zloss != 0) {
        return INVALID("lseSquareScaleForZloss is %g; use 0, as there is no z-loss",
                       args->lse_square_scale_for_zloss);
    }
    TRY(plan_targets(plan, args->x, args->target, args->weight, args->ignore_index,
                     &loss->targets));
    loss->total_weight = TEMPORARY;
    return plan_sum_axes(plan, &loss->targets.weights, AXIS(0), true, &loss->total_weight);
}

static Status plan_rows(Plan *plan, const ClassLossArguments *args, const ClassLoss *loss,
                        const LineKernel *kernel, StepAccess losses, Tensor *out) {
    Tensor x, weights, result;
    TRY(plan_output(plan, out, args->x->dtype, &args->x->shape));
    DType dtype = dtype_promote(args->x->dtype, out->dtype);
    TRY(stage_input(plan, args->x, dtype, &x));
    TRY(stage_output(plan, out, dtype, &result));
    ClassOptions options = {args->ignore_index, (float)args->label_smoothing};
    LineJob job = {.kernel = kernel,
                   .dtype = dtype,
                   .lines = lines_along(&x.shape, 1, 2),
                   .cost = 20,
                   .options = &options,
                   .options_size = sizeof options,
                   .operands = {[CLASS_ROWS] = READS(&x),
                                [CLASS_OUT] = WRITES(&result),
                                [CLASS_TARGETS] = READS(&loss->targets.classes),
                                [CLASS_LOSSES] = losses}};
    if (args->weight != NULL) {
        TRY(stage_input(plan, args->weight, DT_F32, &weights));
        job.operands[CLASS_WEIGHTS] = READS(&weights);
    }
    TRY(plan_lines(plan, &job));
    return plan_copy(plan, &result, out);
}

Status plan_cross_entropy_loss(Plan *plan, const ClassLossArguments *args) {
    ClassLoss loss;
    TRY(read_class_loss(plan, args, &loss));
    if (args->return_zloss) {
        return INVALID("returnZloss is true; use false, as there is no z-loss");
    }
    Tensor *unused[] = {args->zloss_out, args->lse_for_zloss_out};
    for (int i = 0; i < 2; i++) {
        TRY(unused[i] != NULL ? plan_output(plan, unused[i], args->x->dtype, SHAPE(0))
                              : ACL_SUCCESS);
    }
    Tensor losses, sum = TEMPORARY;
    TRY(plan_temporary(plan, &losses, DT_F32, SHAPE(args->x->dims[0])));
    TRY(plan_output(plan, args->loss_out, args->x->dtype,
                    loss.reduction == LOSS_NONE ? &losses.shape : SHAPE(1)));
    TRY(plan_rows(plan, args, &loss, KERNELS(LineKernel, lines_cross_entropy), WRITES(&losses),
                  args->log_prob_out));
    if (loss.reduction == LOSS_NONE) {
        return plan_copy(plan, &losses, args->loss_out);
    }
    TRY(plan_sum_axes(plan, &losses, AXIS(0), true, &sum));
    return MAP(plan, div, args->loss_out, &sum,
               loss.reduction == LOSS_MEAN ? &loss.total_weight : REAL(1));
}

Status plan_cross_entropy_loss_grad(Plan *plan, const ClassLossArguments *args) {
    ClassLoss loss;
    TRY(read_class_loss(plan, args, &loss));
    const Tensor *unused[] = {args->grad_zloss, args->lse_for_zloss};
    for (int i = 0; i < 2; i++) {
        TRY(unused[i] != NULL ? require_shape(unused[i], SHAPE(0)) : ACL_SUCCESS);
    }
    Tensor grad = *args->grad_loss, scaled = TEMPORARY, grads;
    TRY(plan_temporary(plan, &grads, DT_F32, SHAPE(args->x->dims[0])));
    TRY(loss.reduction == LOSS_NONE ? require_shape(&grad, &grads.shape)
                                    : read_one_element(args->grad_loss, &grad));
    TRY(MAP_AS(plan, div, DT_F32, &scaled, &grad,
               loss.reduction == LOSS_MEAN ? &loss.total_weight : REAL(1)));
    TRY(plan_copy(plan, &scaled, &grads));
    return plan_rows(plan, args, &loss, KERNELS(LineKernel, lines_cross_entropy_backward),
                     READS(&grads), args->x_grad_out);
}
