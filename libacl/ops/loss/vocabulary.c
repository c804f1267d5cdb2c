/* A linear layer and its cross entropy, where each rank has a part of the vocabulary. */
#include "engines/gemm/product.h"
#include "engines/lines/lines.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/loss/class_kernels.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_loss.h"
#include "tensor/view.h"

enum { SMALLEST_PART = 512, MOST_PARTS = 32, ELSEWHERE = -1 };

/* Long enough for a quick product. */
static int64_t part_length(int64_t whole) {
    return max_i64(SMALLEST_PART, ceil_div(whole, MOST_PARTS));
}

static unsigned mask_bit(int64_t row) {
    return 0x80U >> row % 8;
}

static Status read_layer(const Tensor *input, const Tensor *weight) {
    TRY(require_rank(input, 2, 2));
    TRY(require_rank(weight, 2, 2));
    TRY(require_same_dtype(weight, input));
    if (weight->dims[0] == 0) {
        return INVALID("weight has the shape %s; give it at least one row",
                       SHAPE_TEXT(&weight->shape));
    }
    return require_shape(weight, SHAPE(weight->dims[0], input->dims[1]));
}

static Status require_no_smoothing(double smoothing) {
    return smoothing == 0 ? ACL_SUCCESS : INVALID("labelSmoothing is %g; use 0", smoothing);
}

static Status plan_logits(Plan *plan, const Tensor *input, const Tensor *weight, Tensor *logits) {
    Tensor transposed = view_transpose(weight, 0, 1);
    TRY(plan_output(plan, logits, input->dtype, SHAPE(input->dims[0], weight->dims[0])));
    return plan_product(plan, input, &transposed, NULL, REAL(1), REAL(0), logits);
}

/* A number for each row, as a column. */
static Status read_column(const Tensor *given, int64_t rows, Tensor *column) {
    TRY(require_shape(given, SHAPE(rows)));
    *column = view_unsqueeze(given, 1);
    return ACL_SUCCESS;
}

typedef struct Masking {
    Place targets, local, mask; /* local has a row of the weight, or ELSEWHERE */
    int64_t rows, first, last;
} Masking;

/* An item is a byte of the mask. */
static Status run_masking(const void *parameters, const Work *work) {
    const Masking *job = parameters;
    const LooseI64 *targets = work_data(work, job->targets);
    LooseI64 *local = work_data(work, job->local);
    uint8_t *mask = work_data(work, job->mask);
    for (int64_t byte = work->begin; byte < work->end; byte++) {
        mask[byte] = UINT8_MAX;
        for (int64_t row = 8 * byte; row < min_i64(8 * byte + 8, job->rows); row++) {
            int64_t target = targets[row];
            bool is_here = target >= job->first && target <= job->last;
            local[row] = is_here ? target - job->first : ELSEWHERE;
            mask[byte] ^= is_here ? mask_bit(row) : 0;
        }
    }
    return ACL_SUCCESS;
}

static Status plan_masking(Plan *plan, const FusedLinearOnlineMaxSumArguments *args,
                           Tensor *local) {
    int64_t rows = args->input->dims[0], first = args->vocab_start_index;
    int64_t last = args->vocab_end_index;
    if (first < 0 || last < first || last - first >= args->weight->dims[0]) {
        return INVALID("vocabStartIndex is %" PRId64 " and vocabEndIndex is %" PRId64
                       "; give the first and last of at most %" PRId64 " classes, none negative",
                       first, last, args->weight->dims[0]);
    }
    Tensor targets, mask;
    TRY(require_shape(args->target, SHAPE(rows)));
    TRY(stage_input(plan, args->target, DT_I64, &targets));
    TRY(plan_temporary(plan, local, DT_I64, SHAPE(rows)));
    TRY(plan_output(plan, args->masked_target, args->target->dtype, SHAPE(rows)));
    TRY(plan_output(plan, args->target_mask, DT_U8, SHAPE(ceil_div(rows, 8))));
    TRY(stage_output(plan, args->target_mask, DT_U8, &mask));
    Masking job = {targets.place, local->place, mask.place, rows, first, last};
    TRY(STEP(plan, run_masking, job, mask.dims[0], 160, READS(&targets), WRITES(local),
             WRITES(&mask)));
    TRY(plan_copy(plan, &mask, args->target_mask));
    return MAP(plan, maximum, args->masked_target, local, INTEGER(0));
}

Status plan_fused_linear_online_max_sum(Plan *plan, const FusedLinearOnlineMaxSumArguments *args) {
    TRY(read_layer(args->input, args->weight));
    const int64_t rows = args->input->dims[0];
    const DType dtype = args->input->dtype;
    Tensor local, staged[3];
    TRY(plan_masking(plan, args, &local));
    Tensor *outs[] = {args->predicted_logits, args->logits_max, args->sum_exp_logits};
    for (int i = 0; i < 3; i++) {
        TRY(plan_output(plan, outs[i], DT_F32, SHAPE(rows)));
        TRY(stage_output(plan, outs[i], DT_F32, &staged[i]));
    }
    if (args->logits_out != NULL) {
        TRY(require_same_dtype(args->logits_out, args->input));
        TRY(plan_logits(plan, args->input, args->weight, args->logits_out));
    }
    const int64_t part = args->logits_out != NULL ? rows : part_length(rows);
    for (int64_t start = 0; start < rows; start += part) {
        int64_t count = min_i64(part, rows - start);
        Tensor input = view_slice(args->input, 0, start, count, 1), logits = TEMPORARY, results[3];
        Tensor targets = view_slice(&local, 0, start, count, 1);
        TRY(args->logits_out != NULL ? stage_input(plan, args->logits_out, dtype, &logits)
                                     : plan_logits(plan, &input, args->weight, &logits));
        LineJob job = {
            .kernel = KERNELS(LineKernel, lines_max_and_sum),
            .dtype = dtype,
            .lines = lines_along(&logits.shape, 1, 2),
            .cost = 16,
            .options = &(ClassOptions){.ignored = ELSEWHERE},
            .options_size = sizeof(ClassOptions),
            .operands = {[CLASS_ROWS] = READS(&logits), [CLASS_TARGETS] = READS(&targets)}};
        for (int i = 0; i < 3; i++) {
            results[i] = view_slice(&staged[i], 0, start, count, 1);
            job.operands[CLASS_LOSSES + i] = WRITES(&results[i]);
        }
        TRY(plan_lines(plan, &job));
    }
    for (int i = 0; i < 3; i++) {
        TRY(plan_copy(plan, &staged[i], outs[i]));
    }
    return ACL_SUCCESS;
}

Status
plan_fused_cross_entropy_loss_with_max_sum(Plan *plan,
                                           const FusedCrossEntropyLossWithMaxSumArguments *args) {
    TRY(require_no_smoothing(args->label_smoothing));
    if (args->input != NULL || args->weight != NULL) {
        return INVALID("%s is given; pass null, and their product as logits",
                       args->input != NULL ? "input" : "weight");
    }
    if ((args->logits == NULL) != (args->softmax_out == NULL)) {
        return FAIL_ARGUMENT(ACLNN_ERR_PARAM_NULLPTR, args->logits ? "softmaxOut" : "logits",
                             "is null; pass both logits and softmaxOut, or neither");
    }
    TRY(require_rank(args->logits_max, 1, 1));
    const int64_t rows = args->logits_max->dims[0];
    Tensor largest = view_unsqueeze(args->logits_max, 1), sums;
    Tensor logarithms = TEMPORARY, scales = TEMPORARY;
    TRY(read_column(args->sum_exp_logits, rows, &sums));
    TRY(require_shape(args->predicted_logits, SHAPE(rows)));
    TRY(MAP_AS(plan, log, DT_F32, &logarithms, args->sum_exp_logits));
    TRY(MAP(plan, sub, args->loss, &logarithms, args->predicted_logits));
    if (args->logits == NULL) {
        return ACL_SUCCESS;
    }
    TRY(require_rank(args->logits, 2, 2));
    TRY(require_shape(args->logits, SHAPE(rows, args->logits->dims[1])));
    TRY(MAP_AS(plan, div, DT_F32, &scales, REAL(1), &sums));
    return MAP_AS(plan, shifted_power, DT_F32, args->softmax_out, args->logits, &largest, &scales);
}

/* Takes each row's gradient from its target's element, in the classes from `first` on. */
typedef struct Correction {
    Place mask, targets, grads, part;
    int64_t first, width, classes;
} Correction;

static Status run_correction(const void *parameters, const Work *work) {
    const Correction *job = parameters;
    const uint8_t *mask = work_data(work, job->mask);
    const LooseI64 *targets = work_data(work, job->targets);
    const LooseF32 *grads = work_data(work, job->grads);
    LooseF32 *part = work_data(work, job->part);
    for (int64_t row = work->begin; row < work->end; row++) {
        int64_t target = targets[row];
        if (mask[row / 8] & mask_bit(row)) {
            continue;
        }
        if (target < 0 || target >= job->classes) {
            return KERNEL_FAULT("maskedTarget holds %" PRId64 " at position %" PRId64
                                "; use a row of weight, in [0, %" PRId64 ")",
                                target, row, job->classes);
        }
        if (target >= job->first && target - job->first < job->width) {
            part[row * job->width + target - job->first] -= grads[row];
        }
    }
    return ACL_SUCCESS;
}

/* The softmax of the classes from `first` on, times each row's gradient. */
static Status plan_scaled_softmax(Plan *plan, const FusedLinearCrossEntropyLossGradArguments *args,
                                  const Tensor *weight, int64_t first, Tensor *out) {
    const int64_t rows = args->input->dims[0];
    Tensor grads = view_unsqueeze(args->grad, 1);
    if (args->softmax != NULL) {
        TRY(require_shape(args->softmax, SHAPE(rows, args->weight->dims[0])));
        Tensor softmax = view_slice(args->softmax, 1, first, weight->dims[0], 1);
        return MAP_AS(plan, mul, DT_F32, out, &softmax, &grads);
    }
    if (args->logits_max == NULL || args->sum_exp_logits == NULL) {
        return FAIL_ARGUMENT(ACLNN_ERR_PARAM_NULLPTR, "logitsMax or sumExpLogits",
                             "is null; pass both, or softmax");
    }
    Tensor largest, sums, scales = TEMPORARY, logits = TEMPORARY;
    TRY(read_column(args->logits_max, rows, &largest));
    TRY(read_column(args->sum_exp_logits, rows, &sums));
    TRY(MAP_AS(plan, div, DT_F32, &scales, &grads, &sums));
    TRY(plan_logits(plan, args->input, weight, &logits));
    return MAP_AS(plan, shifted_power, DT_F32, out, &logits, &largest, &scales);
}

Status
plan_fused_linear_cross_entropy_loss_grad(Plan *plan,
                                          const FusedLinearCrossEntropyLossGradArguments *args) {
    TRY(require_no_smoothing(args->label_smoothing));
    TRY(read_layer(args->input, args->weight));
    const int64_t rows = args->input->dims[0], classes = args->weight->dims[0];
    TRY(require_shape(args->grad, SHAPE(rows)));
    TRY(require_shape(args->masked_target, SHAPE(rows)));
    TRY(require_rank(args->target_mask, 1, 1));
    TRY(require_shape(args->target_mask,
                      SHAPE(max_i64(args->target_mask->dims[0], ceil_div(rows, 8)))));
    TRY(plan_output(plan, args->input_grad, args->input->dtype, &args->input->shape));
    TRY(plan_output(plan, args->weight_grad, args->input->dtype, &args->weight->shape));
    Tensor mask, targets, grads, input, sum;
    TRY(stage_input(plan, args->target_mask, DT_U8, &mask));
    TRY(stage_input(plan, args->masked_target, DT_I64, &targets));
    TRY(stage_input(plan, args->grad, DT_F32, &grads));
    TRY(stage_input(plan, args->input, DT_F32, &input));
    TRY(stage_output(plan, args->input_grad, DT_F32, &sum));

    for (int64_t first = 0; first < classes; first += part_length(classes)) {
        int64_t width = min_i64(part_length(classes), classes - first);
        Tensor weight = view_slice(args->weight, 0, first, width, 1), part;
        Tensor weight_grad = view_slice(args->weight_grad, 0, first, width, 1);
        TRY(plan_temporary(plan, &part, DT_F32, SHAPE(rows, width)));
        TRY(plan_scaled_softmax(plan, args, &weight, first, &part));
        Correction job = {mask.place, targets.place, grads.place, part.place,
                          first,      width,         classes};
        TRY(STEP(plan, run_correction, job, rows, 32, READS(&mask), READS(&targets), READS(&grads),
                 UPDATES(&part)));
        TRY(plan_product(plan, &part, &weight, first > 0 ? &sum : NULL, REAL(1), REAL(first > 0),
                         &sum));
        Tensor transposed = view_transpose(&part, 0, 1);
        TRY(plan_product(plan, &transposed, &input, NULL, REAL(1), REAL(0), &weight_grad));
    }
    return plan_copy(plan, &sum, args->input_grad);
}
