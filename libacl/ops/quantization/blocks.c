/* Quantisation with a scale for each block of a matrix, or for each whole matrix. */
#include "engines/map/stage.h"
#include "ops/matmul/matmul.h"
#include "ops/quantization/quantize.h"
#include "ops/quantization/quantizer.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_quantization.h"

#include <math.h>

typedef struct Blocks {
    Place x, y, scales;
    DType dtype;
    int64_t rows, columns;             /* of a matrix */
    int64_t block_rows, block_columns; /* of a block */
    int64_t down, across;              /* blocks in a matrix */
    float least_scale;
} Blocks;

static Status run_blocks(const void *parameters, const Work *work) {
    const Blocks *job = parameters;
    const QuantizationKernels *kernels = QUANTIZATION_KERNELS();
    const char *x = work_data(work, job->x);
    int8_t *y = work_data(work, job->y);
    LooseF32 *scales = work_data(work, job->scales);
    for (int64_t block = work->begin; block < work->end; block++) {
        const int64_t band = block / job->across, column = block % job->across * job->block_columns;
        const int64_t row = band % job->down * job->block_rows;
        const int64_t first = (band / job->down * job->rows + row) * job->columns + column;
        const int64_t end = first + min_i64(job->block_rows, job->rows - row) * job->columns;
        RealRun run = {NULL, job->dtype, min_i64(job->block_columns, job->columns - column)};
        Encoding encoding = {.dtype = DT_I8, .divides = true, .factor.all = 1};
        float scale = job->least_scale;
        for (int64_t at = first; at < end; at += job->columns) {
            run.values = x + at * dtype_size(job->dtype);
            const float own = symmetric_scale(kernels->range(run, encoding.factor), INT8_MAX);
            scale = own > scale || isnan(own) ? own : scale;
        }
        scales[block] = encoding.divisor.all = scale;
        for (int64_t at = first; at < end; at += job->columns) {
            run.values = x + at * dtype_size(job->dtype);
            kernels->encode(run, &encoding, y + at);
        }
    }
    return ACL_SUCCESS;
}

static Status require_block_size(int64_t given, const char *name) {
    return given >= 1 && given <= INT32_MAX
               ? ACL_SUCCESS
               : INVALID("%s is %" PRId64 "; use 1 to %d", name, given, INT32_MAX);
}

Status plan_dynamic_block_quant(Plan *plan, const DynamicBlockQuantArguments *args) {
    TRY(require_round_mode(args->round_mode, "rint"));
    TRY(require_no_type_max(args->dst_type_max));
    TRY(require_block_size(args->row_block_size, "rowBlockSize"));
    TRY(require_block_size(args->col_block_size, "colBlockSize"));
    if (!isgreaterequal(args->min_scale, 0)) {
        return INVALID("minScale is %g; use 0 or more", args->min_scale);
    }
    TRY(require_rank(args->x, 2, MAX_RANK));
    Shape shape = args->x->shape;
    int64_t *matrix = shape.dims + shape.rank - 2;
    Blocks job = {.dtype = args->x->dtype,
                  .rows = matrix[0],
                  .columns = matrix[1],
                  .block_rows = args->row_block_size,
                  .block_columns = args->col_block_size,
                  .least_scale = (float)args->min_scale};
    job.down = matrix[0] = ceil_div(job.rows, job.block_rows);
    job.across = matrix[1] = ceil_div(job.columns, job.block_columns);
    TRY(plan_output(plan, args->y, args->dst_type, &args->x->shape));
    TRY(plan_output(plan, args->scale, DT_F32, &shape));
    Tensor x, y, scales;
    TRY(stage_input(plan, args->x, job.dtype, &x));
    TRY(stage_output(plan, args->y, DT_I8, &y));
    TRY(stage_output(plan, args->scale, DT_F32, &scales));
    job.x = x.place;
    job.y = y.place;
    job.scales = scales.place;
    const int64_t size =
        min_i64(job.block_rows, job.rows) * min_i64(job.block_columns, job.columns);
    TRY(STEP(plan, run_blocks, job, shape_count(&shape), 64 + 6 * size, READS(&x), WRITES(&y),
             WRITES(&scales)));
    TRY(plan_copy(plan, &scales, args->scale));
    return plan_copy(plan, &y, args->y);
}

Status plan_flat_quant(Plan *plan, const FlatQuantArguments *args) {
    TRY(require_no_type_max(args->dst_type_max));
    if (!isgreater((float)args->clip_ratio, 0) || args->clip_ratio > 1) {
        return INVALID("clipRatio is %g; use more than 0, and at most 1", args->clip_ratio);
    }
    const Tensor *x = args->x;
    TRY(require_rank(x, 3, 3));
    TRY(require_shape(args->kronecker_p1, SHAPE(x->dims[1], x->dims[1])));
    TRY(require_shape(args->kronecker_p2, SHAPE(x->dims[2], x->dims[2])));
    TRY(require_same_dtype(args->kronecker_p1, x));
    TRY(require_same_dtype(args->kronecker_p2, x));
    Quantizer quantizer;
    TRY(begin_quantizer(plan, &x->shape, 1, levels_stored_as(DT_I32), args->out, &quantizer));
    TRY(find_row_scales(plan, SHAPE(x->dims[0]), args->quant_scale, NULL, &quantizer));
    quantizer.peak *= (float)args->clip_ratio;
    Tensor right = TEMPORARY_OF(x->dtype), both = TEMPORARY_OF(x->dtype);
    const Addend nothing = {NULL, INTEGER(1), INTEGER(0)};
    TRY(plan_matmul_adding(plan, x, args->kronecker_p2, nothing, &right));
    TRY(plan_matmul_adding(plan, args->kronecker_p1, &right, nothing, &both));
    TRY(plan_quantized_copy(plan, &both, &quantizer));
    return finish_quantizer(plan, &quantizer, args->out, args->quant_scale, NULL);
}

Status plan_rotate_quant(Plan *plan, const RotateQuantArguments *args) {
    const Tensor *x = args->x, *rotation = args->rotation;
    if (args->alpha != NULL) {
        return INVALID("alpha is given, but only an Ascend 950 uses it; pass null");
    }
    if (args->axis != -1 && args->axis != 1) {
        return INVALID("axis is %" PRId64 "; use the last, 1 or -1", args->axis);
    }
    TRY(require_round_mode(args->round_mode, "rint"));
    TRY(require_supported(args->scale_alg, 0, "scaleAlg"));
    TRY(require_no_type_max(args->dst_type_max));
    TRY(require_supported(args->transpose_y, false, "transposeY"));
    TRY(require_rank(x, 2, 2));
    TRY(require_rank(rotation, 2, 2));
    const int64_t size = rotation->dims[0];
    TRY(require_shape(rotation, SHAPE(size, size)));
    TRY(require_same_dtype(rotation, x));
    if (size == 0 || x->dims[1] % size != 0) {
        return INVALID("rotation has the shape %s; make its side divide x's %" PRId64 " columns",
                       SHAPE_TEXT(&rotation->shape), x->dims[1]);
    }
    Tensor blocks, rotated;
    TRY(stage_reshaped(plan, x, SHAPE(tensor_count(x) / size, size), &blocks));
    TRY(plan_temporary(plan, &rotated, x->dtype, &blocks.shape));
    TRY(plan_matmul_adding(plan, &blocks, rotation, (Addend){NULL, INTEGER(1), INTEGER(0)},
                           &rotated));
    tensor_set_shape(&rotated, &x->shape);
    rotated.name = x->name;
    return plan_quantize_rows(plan, &rotated, NULL, args->y, args->scale);
}
