#include "ops/normalization/engine.h"

#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "plan/arguments.h"

enum { ELEMENT_COST = 12, MOST_CHUNK_ROWS = 64, FEWEST_CHUNKS = 16, ELEMENTS_TOGETHER = 1000 };

Status read_batch_norm(const Tensor *input, const Tensor *weight, bool training, double eps,
                       Norm *norm) {
    TRY(require_rank(input, 2, MAX_RANK));
    int64_t channels = input->dims[1], area = shape_product(&input->shape, 2, input->rank);
    Lines planes = {.count = channels,
                    .length = area,
                    .columns = 1,
                    .spacing = area,
                    .runs = area > 0 ? input->dims[0] : 0,
                    .pitch = channels * area};
    *norm = (Norm){.input = input,
                   .weight = weight,
                   .lines = area == 1 ? lines_along(&input->shape, 0, 1) : planes,
                   .options = {.weighting = WEIGHT_EACH_LINE,
                               .weights = channels,
                               .epsilon = eps,
                               .frozen = !training},
                   .parameters = *SHAPE(channels),
                   .statistics = *SHAPE(channels)};
    return ACL_SUCCESS;
}

typedef struct Staging {
    Plan *plan;
    const Norm *norm;
    LineJob job;
    Tensor tensors[NORM_OPERANDS];
} Staging;

static DType operand_dtype(const Staging *staging, int role) {
    return role < NORM_WEIGHT ? staging->job.dtype : line_real_dtype(staging->job.dtype);
}

static Tensor *use_operand(Staging *staging, int role, unsigned mode) {
    staging->job.operands[role] = access_to_view(&staging->tensors[role], mode);
    return &staging->tensors[role];
}

static Status read_operand(Staging *staging, int role, const Tensor *tensor) {
    return stage_input(staging->plan, tensor, operand_dtype(staging, role),
                       use_operand(staging, role, STEP_READS));
}

static Status write_operand(Staging *staging, int role, const Tensor *tensor) {
    return stage_output(staging->plan, tensor, operand_dtype(staging, role),
                        use_operand(staging, role, STEP_WRITES));
}

static Status copy_back(Staging *staging, int role, Tensor *to) {
    return to != NULL ? plan_copy(staging->plan, &staging->tensors[role], to) : ACL_SUCCESS;
}

static Status read_parameter(Staging *staging, int role, const Tensor *given, double otherwise) {
    const Shape *shape = &staging->norm->parameters;
    if (given != NULL) {
        TRY(require_shape(given, shape));
        return read_operand(staging, role, given);
    }
    Tensor *filled = use_operand(staging, role, STEP_READS);
    TRY(plan_temporary(staging->plan, filled, operand_dtype(staging, role), shape));
    return plan_copy(staging->plan, REAL(otherwise), filled);
}

static Status require_statistic(const Norm *norm, const Tensor *tensor) {
    return tensor_count(tensor) == shape_count(&norm->statistics)
               ? ACL_SUCCESS
               : require_shape(tensor, &norm->statistics);
}

static Status read_statistic(Staging *staging, int role, const Tensor *tensor) {
    if (tensor == NULL) {
        return ACL_SUCCESS;
    }
    TRY(require_statistic(staging->norm, tensor));
    return read_operand(staging, role, tensor);
}

static Status write_statistic(Staging *staging, int role, Tensor *tensor) {
    if (tensor == NULL) {
        return ACL_SUCCESS;
    }
    if (tensor->state == TENSOR_PENDING) {
        TRY(plan_output(staging->plan, tensor, operand_dtype(staging, role),
                        &staging->norm->statistics));
    }
    TRY(require_statistic(staging->norm, tensor));
    return write_operand(staging, role, tensor);
}

static Status begin(Staging *staging, Plan *plan, const Norm *norm, DType dtype, Tensor *out) {
    staging->plan = plan;
    staging->norm = norm;
    staging->job = (LineJob){.dtype = dtype,
                             .lines = norm->lines,
                             .cost = ELEMENT_COST,
                             .options = &norm->options,
                             .options_size = sizeof norm->options};
    if (out != NULL) {
        TRY(plan_output(plan, out, norm->input->dtype, &norm->input->shape));
        TRY(write_operand(staging, NORM_OUT, out));
    }
    TRY(read_operand(staging, NORM_INPUT, norm->input));
    return read_parameter(staging, NORM_WEIGHT, norm->weight, 1);
}

Status plan_normalize(Plan *plan, const Norm *norm, Tensor *const running[2], Tensor *out,
                      Tensor *mean, Tensor *rstd) {
    Staging staging;
    TRY(begin(&staging, plan, norm, norm->input->dtype, out));
    if (norm->bias != NULL || norm->options.weighting != WEIGHT_EACH_ELEMENT) {
        TRY(read_parameter(&staging, NORM_BIAS, norm->bias, -0.0));
    }
    TRY(write_statistic(&staging, NORM_MEAN, mean));
    TRY(write_statistic(&staging, NORM_RSTD, rstd));
    for (int i = 0; running != NULL && i < 2; i++) {
        TRY(read_statistic(&staging, NORM_RUNNING_MEAN + i, running[i]));
        staging.job.operands[NORM_RUNNING_MEAN + i].mode |= norm->options.frozen ? 0 : STEP_WRITES;
    }
    if (tensor_count(norm->input) > 0 || mean != NULL || rstd != NULL) {
        NormOptions options = norm->options;
        staging.job.options = &options;
        staging.job.kernel = LINE_KERNEL(normalize, staging.job.dtype);
        if (options.weighting == WEIGHT_EACH_ELEMENT) {
            options.chunk =
                min_i64(ELEMENTS_TOGETHER / (norm->lines.length + 1) + 1, MOST_ROWS_TOGETHER);
            staging.job.chunk = options.chunk;
            staging.job.kernel = LINE_KERNEL(normalize_rows, staging.job.dtype);
        }
        TRY(plan_lines(plan, &staging.job));
    }
    for (int i = 0; running != NULL && !norm->options.frozen && i < 2; i++) {
        TRY(copy_back(&staging, NORM_RUNNING_MEAN + i, running[i]));
    }
    TRY(copy_back(&staging, NORM_MEAN, mean));
    TRY(copy_back(&staging, NORM_RSTD, rstd));
    return copy_back(&staging, NORM_OUT, out);
}

/* `wanted` is null where the mask is false. */
static Status read_mask(Plan *plan, BoolArray mask, Tensor *const grads[3], Tensor *wanted[3]) {
    TRY(check_output_mask(plan, mask, 3, grads,
                          (const char *const[]){"the input's gradient", "the weight's gradient",
                                                "the bias's gradient"}));
    for (int i = 0; i < 3; i++) {
        wanted[i] = mask.values[i] ? grads[i] : NULL;
    }
    return ACL_SUCCESS;
}

/* A parameter's gradient is the sum of `rows` partial ones. A single one is written in place. */
static Status begin_sums(Staging *staging, int role, int64_t rows, Tensor *grad) {
    if (grad == NULL) {
        return ACL_SUCCESS;
    }
    DType real = operand_dtype(staging, role);
    TRY(plan_output(staging->plan, grad, real, &staging->norm->parameters));
    return rows == 1 ? write_operand(staging, role, grad)
                     : plan_temporary(staging->plan, use_operand(staging, role, STEP_WRITES), real,
                                      SHAPE(rows, tensor_count(grad)));
}

static Status finish_sums(Staging *staging, int role, int64_t rows, Tensor *grad) {
    if (grad == NULL || rows == 1) {
        return copy_back(staging, role, grad);
    }
    Tensor total;
    TRY(stage_output(staging->plan, grad, grad->dtype, &total));
    Tensor flat = total;
    tensor_set_shape(&flat, SHAPE(tensor_count(grad)));
    TRY(plan_sum_axes(staging->plan, &staging->tensors[role], AXIS(0), false, &flat));
    return plan_copy(staging->plan, &total, grad);
}

Status plan_normalize_backward(Plan *plan, const Norm *norm, const Tensor *grad, const Tensor *mean,
                               const Tensor *rstd, BoolArray mask, Tensor *const grads[3]) {
    Tensor *wanted[3] = {NULL};
    TRY(read_mask(plan, mask, grads, wanted));
    TRY(require_shape(grad, &norm->input->shape));
    DType dtype = dtype_promote(norm->input->dtype, grad->dtype);
    Staging staging;
    TRY(begin(&staging, plan, norm, dtype, wanted[0]));
    TRY(read_operand(&staging, NORM_GRAD, grad));
    TRY(read_statistic(&staging, NORM_MEAN, mean));
    TRY(read_statistic(&staging, NORM_RSTD, rstd));

    NormOptions options = norm->options;
    staging.job.options = &options;
    staging.job.kernel = LINE_KERNEL(normalize_backward, dtype);
    int64_t rows = options.weighting == WEIGHT_EACH_RUN ? norm->statistics.dims[0] : 1;
    if (options.weighting == WEIGHT_EACH_ELEMENT) {
        /* By the shape alone, so that the order of the sums does not depend on the threads. */
        options.chunk = min_i64(norm->lines.count / FEWEST_CHUNKS + 1, MOST_CHUNK_ROWS);
        staging.job.chunk = options.chunk;
        staging.job.kernel = LINE_KERNEL(normalize_rows_backward, dtype);
        rows = ceil_div(norm->lines.count, options.chunk);
    }
    TRY(begin_sums(&staging, NORM_WEIGHT_SUMS, rows, wanted[1]));
    TRY(begin_sums(&staging, NORM_BIAS_SUMS, rows, wanted[2]));
    TRY(plan_lines(plan, &staging.job));
    TRY(finish_sums(&staging, NORM_WEIGHT_SUMS, rows, wanted[1]));
    TRY(finish_sums(&staging, NORM_BIAS_SUMS, rows, wanted[2]));
    return copy_back(&staging, NORM_OUT, wanted[0]);
}
