#include "ops/quantization/dequantizer.h"

#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_quantization.h"

Status stage_sums(Plan *plan, const Tensor *x, SumScales scales, const RowGroups *groups,
                  Dequantizer *dequantizer) {
    const int64_t width = x->dims[x->rank - 1], rows = shape_product(&x->shape, 0, x->rank - 1);
    *dequantizer = (Dequantizer){.dtype = DT_I32, .width = width};
    TRY(stage_input(plan, x, DT_I32, &dequantizer->x));
    TRY(stage_terms(plan, scales.weight_scale, groups, width, &dequantizer->scale));
    TRY(stage_row_terms(plan, scales.activation_scale, rows, 1, &dequantizer->row_scale));
    return scales.bias != NULL && scales.bias->dtype == DT_I32
               ? stage_integer_terms(plan, scales.bias, groups, width, &dequantizer->integer_bias)
               : stage_terms(plan, scales.bias, groups, width, &dequantizer->bias);
}

void read_dequantized(const Dequantizer *dequantizer, const Work *work, Spot spot, int64_t count,
                      DType dtype, void *out) {
    const Decoding decoding = {dequantizer->dtype,
                               integer_terms_at(&dequantizer->integer_bias, work, spot),
                               term_at(&dequantizer->offset, work, spot, 0),
                               term_at(&dequantizer->scale, work, spot, 1),
                               term_at(&dequantizer->bias, work, spot, -0.0F),
                               term_at(&dequantizer->row_scale, work, spot, 1).all};
    const char *x =
        (const char *)work_data(work, dequantizer->x.place) +
        bytes_of_values(dequantizer->dtype, spot.row * dequantizer->width + spot.column);
    QUANTIZATION_KERNELS()->decode(x, count, &decoding, dtype, out);
}

typedef struct DequantizedCopy {
    Dequantizer dequantizer;
    Place out;
    DType dtype;
    int64_t pieces; /* of a row */
} DequantizedCopy;

static Status run_dequantized_copy(const void *parameters, const Work *work) {
    const DequantizedCopy *job = parameters;
    const int64_t width = job->dequantizer.width;
    char *out = work_data(work, job->out);
    for (int64_t item = work->begin; item < work->end; item++) {
        const Spot spot = {.row = item / job->pieces, .column = item % job->pieces * ROW_PIECE};
        read_dequantized(&job->dequantizer, work, spot, min_i64(ROW_PIECE, width - spot.column),
                         job->dtype,
                         out + (spot.row * width + spot.column) * dtype_size(job->dtype));
    }
    return ACL_SUCCESS;
}

static Status plan_dequantized_copy(Plan *plan, const Dequantizer *dequantizer, const Shape *shape,
                                    DType dtype, Tensor *y) {
    if (y->dtype != DT_NONE && y->dtype != dtype) {
        return INVALID("%s has dtype %s; give it the type that is asked for, %s", y->name,
                       dtype_name(y->dtype), dtype_name(dtype));
    }
    Tensor out;
    TRY(plan_output(plan, y, dtype, shape));
    TRY(stage_output(plan, y, dtype, &out));
    const int64_t width = dequantizer->width, rows = shape_count(shape) / max_i64(width, 1);
    DequantizedCopy job = {*dequantizer, out.place, dtype, ceil_div(width, ROW_PIECE)};
    TRY(STEP(plan, run_dequantized_copy, job, rows * job.pieces, 64 + 6 * min_i64(width, ROW_PIECE),
             DEQUANTIZER_ACCESSES(dequantizer), WRITES(&out)));
    return plan_copy(plan, &out, y);
}

Status plan_ascend_anti_quant(Plan *plan, const AscendAntiQuantArguments *args) {
    TRY(require_supported(args->sqrt_mode, false, "sqrtMode"));
    Shape shape = args->x->shape;
    Dequantizer dequantizer = {.dtype = args->x->dtype == DT_I32 ? DT_I4 : DT_I8};
    if (dequantizer.dtype == DT_I4) {
        TRY(require_rank(args->x, 1, MAX_RANK));
        shape.dims[shape.rank - 1] *= 8;
    }
    dequantizer.width = shape.rank > 0 ? shape.dims[shape.rank - 1] : 1;
    TRY(stage_input(plan, args->x, args->x->dtype, &dequantizer.x));
    TRY(stage_terms(plan, args->scale, NULL, dequantizer.width, &dequantizer.scale));
    TRY(stage_terms(plan, args->offset, NULL, dequantizer.width, &dequantizer.offset));
    return plan_dequantized_copy(plan, &dequantizer, &shape, args->dst_type, args->y);
}

Status plan_dequant_bias(Plan *plan, const DequantBiasArguments *args) {
    TRY(require_rank(args->x, 1, MAX_RANK));
    Dequantizer dequantizer;
    TRY(stage_sums(plan, args->x,
                   (SumScales){args->weight_scale, args->activation_scale, args->bias}, NULL,
                   &dequantizer));
    return plan_dequantized_copy(plan, &dequantizer, &args->x->shape, args->output_dtype,
                                 args->out);
}
