/* RMS norms whose rows are quantised, in up to two ways, as they are made. */
#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "ops/quantization/fused_kernels.h"
#include "ops/quantization/quantizer.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_quantization.h"

enum { RESULTS = 2 };

typedef struct NormedRows {
    Tensor x, addend, sum, normed, rstd; /* contiguous; all but x may be absent */
    Terms gamma, beta;
    float epsilon;
    int first_axis; /* of a row */
    int64_t rows, width;
    Quantizer quantizers[RESULTS]; /* zeroed if not wanted */
} NormedRows;

static char *row_of(const NormedRows *job, const Tensor *tensor, const Work *work, int64_t row) {
    return is_present(tensor) ? (char *)work_data(work, tensor->place) +
                                    row * job->width * dtype_size(tensor->dtype)
                              : NULL;
}

static Status run_normed_rows(const void *parameters, const Work *work) {
    const NormedRows *job = parameters;
    for (int64_t row = work->begin; row < work->end; row++) {
        const Spot spot = {.row = row};
        const RowNorm norm = {
            row_of(job, &job->addend, work, row), row_of(job, &job->sum, work, row),
            term_at(&job->gamma, work, spot, 1), term_at(&job->beta, work, spot, 0), job->epsilon};
        char *kept = row_of(job, &job->normed, work, row);
        void *values = kept != NULL && job->normed.dtype == DT_F32 ? kept : work->scratch;
        const RealRun x = {row_of(job, &job->x, work, row), job->x.dtype, job->width};
        const RealRun y = {values, DT_F32, job->width};
        const float rstd = FUSED_ROW_KERNELS()->rms_norm(x, &norm, values);
        if (is_present(&job->rstd)) {
            ((LooseF32 *)work_data(work, job->rstd.place))[row] = rstd;
        }
        if (kept != NULL && kept != values) {
            CONVERT_KERNELS()->convert[DT_F32][job->normed.dtype](y.count, kept, &y.values);
        }
        for (int i = 0; i < RESULTS; i++) {
            if (is_present(&job->quantizers[i].out)) {
                write_quantized(&job->quantizers[i], work, spot, y);
            }
        }
    }
    return ACL_SUCCESS;
}

/* Gamma has the shape of x's last axes, after any leading axes of one element. */
static Status read_first_axis(const Tensor *x, const Tensor *gamma, int *first_axis) {
    TRY(require_rank(gamma, 1, MAX_RANK));
    int skipped = 0;
    while (skipped < gamma->rank - 1 && gamma->dims[skipped] == 1) {
        skipped++;
    }
    *first_axis = x->rank - (gamma->rank - skipped);
    for (int axis = skipped; axis < gamma->rank; axis++) {
        if (*first_axis < 0 || gamma->dims[axis] != x->dims[*first_axis + axis - skipped]) {
            return INVALID("gamma has the shape %s; give it that of the last axes of %s, %s",
                           SHAPE_TEXT(&gamma->shape), x->name, SHAPE_TEXT(&x->shape));
        }
    }
    return ACL_SUCCESS;
}

static Status stage_like(Plan *plan, const Tensor *model, Tensor *out, Tensor *staged) {
    if (out == NULL) {
        return ACL_SUCCESS;
    }
    TRY(plan_output(plan, out, model->dtype, &model->shape));
    TRY(require_same_dtype(out, model));
    return stage_output(plan, out, model->dtype, staged);
}

static Status begin_rows(Plan *plan, const NormQuantArguments *args, NormedRows *job) {
    const Tensor *x = args->x1;
    *job = (NormedRows){.epsilon = (float)args->epsilon};
    TRY(read_first_axis(x, args->gamma, &job->first_axis));
    job->rows = shape_product(&x->shape, 0, job->first_axis);
    job->width = tensor_count(args->gamma);
    TRY(stage_input(plan, x, x->dtype, &job->x));
    if (args->x2 != NULL) {
        TRY(require_shape(args->x2, &x->shape));
        TRY(require_same_dtype(args->x2, x));
        TRY(stage_input(plan, args->x2, x->dtype, &job->addend));
    }
    TRY(stage_like(plan, x, args->x_out, &job->sum));
    TRY(stage_like(plan, x, args->rms_norm_out, &job->normed));
    TRY(stage_terms(plan, args->gamma, NULL, job->width, &job->gamma));
    return stage_terms(plan, args->beta, NULL, job->width, &job->beta);
}

static Status plan_rows(Plan *plan, const NormQuantArguments *args, const NormedRows *job) {
    TRY(STEP(plan, run_normed_rows, *job, job->rows, 64 + 16 * job->width, READS(&job->x),
             READS(&job->addend), READS(&job->gamma.table), READS(&job->beta.table),
             WRITES(&job->sum), WRITES(&job->normed), WRITES(&job->rstd),
             QUANTIZER_ACCESSES(&job->quantizers[0]), QUANTIZER_ACCESSES(&job->quantizers[1]),
             PER_THREAD(4 * job->width)));
    Tensor *const results[RESULTS] = {args->y1, args->y2};
    Tensor *const scales[RESULTS] = {args->scale1_out, args->scale2_out};
    for (int i = 0; i < RESULTS; i++) {
        if (is_present(&job->quantizers[i].out)) {
            TRY(finish_quantizer(plan, &job->quantizers[i], results[i], scales[i], NULL));
        }
    }
    TRY(args->x_out != NULL ? plan_copy(plan, &job->sum, args->x_out) : ACL_SUCCESS);
    return args->rms_norm_out != NULL ? plan_copy(plan, &job->normed, args->rms_norm_out)
                                      : ACL_SUCCESS;
}

/* Clients pass a tensor of one element for a result that they do not want. */
static Status plan_unwanted(Plan *plan, Tensor *out, DType dtype) {
    TRY(out->state == TENSOR_PENDING ? plan_output(plan, out, dtype, SHAPE(0)) : ACL_SUCCESS);
    return plan_copy(plan, INTEGER(0), out);
}

static Status stage_rstd(Plan *plan, const NormQuantArguments *args, NormedRows *job) {
    if (!args->output_rstd) {
        return args->rstd != NULL ? plan_unwanted(plan, args->rstd, DT_F32) : ACL_SUCCESS;
    }
    Shape shape = args->x1->shape;
    for (int axis = job->first_axis; axis < shape.rank; axis++) {
        shape.dims[axis] = 1;
    }
    TRY(plan_output(plan, args->rstd, DT_F32, &shape));
    return stage_output(plan, args->rstd, DT_F32, &job->rstd);
}

Status plan_norm_quant(Plan *plan, const NormQuantArguments *args) {
    TRY(require_supported(args->axis, -1, "axis"));
    NormedRows job;
    TRY(begin_rows(plan, args, &job));
    Tensor *const results[RESULTS] = {args->y1, args->y2};
    const Tensor *const scales[RESULTS] = {args->scales1, args->scales2};
    const Tensor *const offsets[RESULTS] = {args->zero_points1, args->zero_points2};
    for (int i = 0; i < RESULTS && results[i] != NULL; i++) {
        Quantizer *quantizer = &job.quantizers[i];
        TRY(begin_quantizer(plan, &args->x1->shape, job.first_axis, levels_of(results[i]),
                            results[i], quantizer));
        TRY(stage_terms(plan, scales[i], NULL, job.width,
                        args->div_mode ? &quantizer->divisor : &quantizer->factor));
        TRY(stage_terms(plan, offsets[i], NULL, job.width, &quantizer->offset));
    }
    TRY(stage_rstd(plan, args, &job));
    TRY(plan_rows(plan, args, &job));
    return args->output_rstd ? plan_copy(plan, &job.rstd, args->rstd) : ACL_SUCCESS;
}

Status plan_norm_dynamic_quant(Plan *plan, const NormQuantArguments *args) {
    const BoolArray mask = args->output_mask;
    if (mask.count != 0 && mask.count != RESULTS) {
        return INVALID("outputMask has %" PRId64 " entries; give it 2, or none", mask.count);
    }
    if (mask.count == 0 && args->smooth_scale1 == NULL && args->smooth_scale2 != NULL) {
        return INVALID("smoothScale2 is given alone; give smoothScale1 too, or an outputMask");
    }
    NormedRows job;
    TRY(begin_rows(plan, args, &job));
    Shape rows = args->x1->shape;
    rows.rank = job.first_axis;
    Tensor *const results[RESULTS] = {args->y1, args->y2};
    Tensor *const scales[RESULTS] = {args->scale1_out, args->scale2_out};
    const Tensor *const smoothing[RESULTS] = {args->smooth_scale1, args->smooth_scale2};
    for (int i = 0; i < RESULTS; i++) {
        if (mask.count > 0 ? !mask.values[i] : i > 0 && smoothing[i] == NULL) {
            TRY(plan_unwanted(plan, results[i], DT_I8));
            TRY(plan_unwanted(plan, scales[i], DT_F32));
            continue;
        }
        Quantizer *quantizer = &job.quantizers[i];
        TRY(begin_quantizer(plan, &args->x1->shape, job.first_axis, levels_of(results[i]),
                            results[i], quantizer));
        TRY(find_row_scales(plan, &rows, scales[i], NULL, quantizer));
        TRY(stage_terms(plan, smoothing[i], NULL, job.width, &quantizer->factor));
    }
    return plan_rows(plan, args, &job);
}
