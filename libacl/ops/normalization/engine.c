#include "ops/normalization/engine.h"

#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "plan/arguments.h"

enum { ELEMENT_COST = 12, MOST_CHUNK_ROWS = 64, FEWEST_CHUNKS = 16, ELEMENTS_TOGETHER = 1000 };
enum { BAND_ROWS = 32, LEAST_PLANE = 128, MOST_CACHED_BYTES = 24 << 20 };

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
    return read_parameter(staging, NORM_WEIGHT, norm->weight, 1);
}

/* Whether a batch's channels are taken in parts (parts.h). Planes that no cache holds until their
 * second pass are better taken a channel at a time. */
static bool takes_parts(const Norm *norm) {
    const Lines *lines = &norm->lines;
    if (norm->options.weighting != WEIGHT_EACH_LINE || lines->count == 0) {
        return false;
    }
    int64_t bytes = tensor_count(norm->input) * dtype_size(norm->input->dtype);
    return lines->columns > 1 ? lines->length > 4 * (int64_t)BAND_ROWS
                              : lines->runs > 1 && lines->length >= LEAST_PLANE &&
                                    (norm->options.frozen || bytes <= MOST_CACHED_BYTES);
}

/* Gives the job a line for each part, and gives the lines through the parts' figures. */
static Status begin_parts(Staging *staging, NormOptions *options, Lines *through) {
    Lines *lines = &staging->job.lines;
    int64_t channels = lines->count;
    options->channel_size = lines->length * lines->runs;
    options->parts = lines->columns > 1 ? ceil_div(lines->length, BAND_ROWS) : lines->runs;
    lines->length = lines->columns > 1 ? BAND_ROWS : lines->length;
    lines->count = options->parts * channels;
    lines->runs = 1;
    *through = lines_along(SHAPE(options->parts, channels), 0, 1);
    return plan_temporary(staging->plan, &staging->tensors[NORM_PARTS],
                          operand_dtype(staging, NORM_PARTS), SHAPE(PART_FIGURES, lines->count));
}

/* For a result that the caller does not want, but a later step does. */
static Status keep_anyway(Staging *staging, int role) {
    return staging->job.operands[role].view != NULL
               ? ACL_SUCCESS
               : plan_temporary(staging->plan, &staging->tensors[role],
                                operand_dtype(staging, role), &staging->norm->statistics);
}

#define ROLE(name) (1U << NORM_##name)

/* One step, on some of the operands. */
static Status plan_pass(Staging *staging, const LineKernel *kernel, Lines lines, unsigned reads,
                        unsigned writes) {
    LineJob job = staging->job;
    job.kernel = kernel;
    job.lines = lines;
    for (int role = 0; role < NORM_OPERANDS; role++) {
        unsigned mode =
            (reads >> role & 1 ? STEP_READS : 0) | (writes >> role & 1 ? STEP_WRITES : 0);
        job.operands[role] =
            mode != 0 ? access_to_view(&staging->tensors[role], mode) : (StepAccess){0};
    }
    return plan_lines(staging->plan, &job);
}

static unsigned present(const Staging *staging, int role) {
    return staging->job.operands[role].view != NULL ? 1U << role : 0;
}

static Status plan_rewriting(Staging *staging, const LineKernel *of_planes,
                             const LineKernel *of_matrix, unsigned reads) {
    const Lines *whole = &staging->norm->lines;
    if (present(staging, NORM_OUT) == 0) {
        return ACL_SUCCESS;
    }
    return whole->columns == 1 ? plan_pass(staging, of_planes, staging->job.lines, reads, ROLE(OUT))
                               : plan_pass(staging, of_matrix,
                                           lines_along(SHAPE(whole->length, whole->columns), 1, 2),
                                           reads, ROLE(OUT));
}

static Status plan_parts(Staging *staging, NormOptions *options) {
    Lines through;
    TRY(begin_parts(staging, options, &through));
    TRY(keep_anyway(staging, NORM_MEAN));
    TRY(keep_anyway(staging, NORM_RSTD));
    const LineJob *job = &staging->job;
    unsigned running =
        present(staging, NORM_RUNNING_MEAN) | present(staging, NORM_RUNNING_VARIANCE);
    unsigned saved = ROLE(MEAN) | ROLE(RSTD), parts = options->frozen ? 0 : ROLE(PARTS);
    if (!options->frozen) {
        TRY(plan_pass(staging, LINE_KERNEL(measure_parts, job->dtype), job->lines, ROLE(INPUT),
                      parts));
    }
    TRY(plan_pass(staging, LINE_KERNEL(join_parts, job->dtype), through, parts | running,
                  saved | (options->frozen ? 0 : running)));
    return plan_rewriting(staging, LINE_KERNEL(rewrite_planes, job->dtype),
                          LINE_KERNEL(rewrite_matrix, job->dtype),
                          ROLE(INPUT) | ROLE(WEIGHT) | ROLE(BIAS) | saved);
}

static Status plan_parts_backward(Staging *staging, NormOptions *options) {
    Lines through;
    TRY(begin_parts(staging, options, &through));
    TRY(keep_anyway(staging, NORM_WEIGHT_SUMS));
    TRY(keep_anyway(staging, NORM_BIAS_SUMS));
    const LineJob *job = &staging->job;
    unsigned given = ROLE(INPUT) | ROLE(GRAD) | ROLE(MEAN) | ROLE(RSTD);
    unsigned sums = ROLE(WEIGHT_SUMS) | ROLE(BIAS_SUMS);
    TRY(plan_pass(staging, LINE_KERNEL(measure_parts_backward, job->dtype), job->lines, given,
                  ROLE(PARTS)));
    TRY(plan_pass(staging, LINE_KERNEL(join_parts_backward, job->dtype), through, ROLE(PARTS),
                  sums));
    return plan_rewriting(staging, LINE_KERNEL(rewrite_planes_backward, job->dtype),
                          LINE_KERNEL(rewrite_matrix_backward, job->dtype),
                          given | sums | ROLE(WEIGHT));
}

Status plan_normalize(Plan *plan, const Norm *norm, Tensor *const running[2], Tensor *out,
                      Tensor *mean, Tensor *rstd) {
    Staging staging;
    TRY(begin(&staging, plan, norm, norm->input->dtype, out));
    if (out != NULL && norm->options.weighting == WEIGHT_EACH_ELEMENT &&
        !tensor_is_contiguous(norm->input)) {
        /* Rows can be normalised in place, which touches less memory than a temporary. */
        Tensor *gathered = use_operand(&staging, NORM_INPUT, STEP_READS);
        *gathered = staging.tensors[NORM_OUT];
        TRY(plan_copy(plan, norm->input, gathered));
    } else {
        TRY(read_operand(&staging, NORM_INPUT, norm->input));
    }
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
        TRY(takes_parts(norm) ? plan_parts(&staging, &options) : plan_lines(plan, &staging.job));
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
    TRY(read_operand(&staging, NORM_INPUT, norm->input));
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
    TRY(takes_parts(norm) && !options.frozen ? plan_parts_backward(&staging, &options)
                                             : plan_lines(plan, &staging.job));
    TRY(finish_sums(&staging, NORM_WEIGHT_SUMS, rows, wanted[1]));
    TRY(finish_sums(&staging, NORM_BIAS_SUMS, rows, wanted[2]));
    return copy_back(&staging, NORM_OUT, wanted[0]);
}
