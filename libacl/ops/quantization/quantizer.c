#include "ops/quantization/quantizer.h"

#include "engines/map/named.h"
#include "plan/unaligned.h"

#include <math.h>
#include <string.h>

Status begin_quantizer(Plan *plan, const Shape *shape, int first_axis, Levels levels, Tensor *y,
                       Quantizer *quantizer) {
    Shape stored = *shape;
    if (levels.dtype == DT_I4) {
        const int together = 2 * dtype_size(levels.stored_as);
        if (shape->rank == 0 || shape->dims[shape->rank - 1] % together != 0) {
            return INVALID("%s packs int4 values of the shape %s; make the last dimension a "
                           "multiple of %d",
                           y->name, SHAPE_TEXT(shape), together);
        }
        stored.dims[stored.rank - 1] /= together;
    }
    if (y->dtype != DT_NONE && y->dtype != levels.stored_as) {
        return INVALID("%s has dtype %s; give it the type that is asked for, %s", y->name,
                       dtype_name(y->dtype), dtype_name(levels.stored_as));
    }
    TRY(plan_output(plan, y, levels.stored_as, &stored));
    *quantizer = (Quantizer){.dtype = levels.dtype,
                             .rows = shape_product(shape, 0, first_axis),
                             .width = shape_product(shape, first_axis, shape->rank)};
    return stage_output(plan, y, y->dtype, &quantizer->out);
}

Status find_row_scales(Plan *plan, const Shape *shape, Tensor *scales, Tensor *offsets,
                       Quantizer *quantizer) {
    quantizer->peak = highest_level(quantizer->dtype);
    if (offsets != NULL) {
        TRY(plan_output(plan, offsets, DT_F32, shape));
        TRY(stage_output(plan, offsets, DT_F32, &quantizer->offsets));
    }
    TRY(plan_output(plan, scales, DT_F32, shape));
    return stage_output(plan, scales, DT_F32, &quantizer->scales);
}

static void fit_range(const Quantizer *quantizer, ValueRange range, Encoding *encoding) {
    encoding->divides = true;
    if (!is_present(&quantizer->offsets)) {
        encoding->divisor.all = symmetric_scale(range, quantizer->peak);
        return;
    }
    if (range.low == range.high) { /* a scale of 0 would lose the value */
        range = (ValueRange){fminf(range.low, 0), fmaxf(range.high, 0)};
    }
    const float scale = (range.high - range.low) / (2 * quantizer->peak + 1);
    encoding->divisor.all = scale;
    encoding->offset.all = scale == 0 ? 0 : quantizer->peak - range.high / scale;
}

static void set_element(const Tensor *tensor, const Work *work, int64_t index, float value) {
    if (is_present(tensor)) {
        ((LooseF32 *)work_data(work, tensor->place))[index] = value;
    }
}

void write_quantized(const Quantizer *quantizer, const Work *work, Spot spot, RealRun x) {
    const QuantizationKernels *kernels = QUANTIZATION_KERNELS();
    char *out = (char *)work_data(work, quantizer->out.place) +
                bytes_of_values(quantizer->dtype, spot.row * quantizer->width + spot.column);
    float scale = 0, offset = 0;
    if (spot.group != NO_GROUP) {
        Encoding encoding = {quantizer->dtype,
                             is_present(&quantizer->divisor.table),
                             term_at(&quantizer->factor, work, spot, 1),
                             term_at(&quantizer->divisor, work, spot, 1),
                             term_at(&quantizer->offset, work, spot, 0),
                             term_at(&quantizer->zero_point, work, spot, 0)};
        if (quantizer->peak != 0) {
            fit_range(quantizer, kernels->range(x, encoding.factor), &encoding);
            scale = quantizer->inverts_scales ? 1 / encoding.divisor.all : encoding.divisor.all;
            offset = encoding.offset.all;
        }
        kernels->encode(x, &encoding, out);
    } else if (x.count > 0) {
        memset(out, 0, (size_t)bytes_of_values(quantizer->dtype, x.count));
    }
    set_element(&quantizer->scales, work, spot.row, scale);
    set_element(&quantizer->offsets, work, spot.row, offset);
}

typedef struct QuantizedCopy {
    Quantizer quantizer;
    Tensor x;
    DType dtype;
    int64_t piece, pieces; /* of a row */
} QuantizedCopy;

static Status run_quantized_copy(const void *parameters, const Work *work) {
    const QuantizedCopy *job = parameters;
    const int64_t width = job->quantizer.width;
    const char *x = work_data(work, job->x.place);
    for (int64_t item = work->begin; item < work->end; item++) {
        Spot spot = start_of_row(&job->quantizer.groups, work, item / job->pieces);
        spot.column = item % job->pieces * job->piece;
        RealRun run = {x + (spot.row * width + spot.column) * dtype_size(job->dtype), job->dtype,
                       min_i64(job->piece, width - spot.column)};
        write_quantized(&job->quantizer, work, spot, run);
    }
    return ACL_SUCCESS;
}

static Status follow_quantized_copy(const void *parameters, const Work *work) {
    const QuantizedCopy *job = parameters;
    follow_grouped_rows(&job->quantizer.groups, work, &job->x, job->quantizer.rows);
    return ACL_SUCCESS;
}

Status plan_quantized_copy(Plan *plan, const Tensor *x, const Quantizer *quantizer) {
    Tensor staged;
    const bool is_grouped = is_present(&quantizer->groups.ends);
    TRY((is_grouped ? stage_named : stage_input)(plan, x, x->dtype, &staged));
    QuantizedCopy job = {*quantizer, staged, x->dtype, quantizer->width, 1};
    if (quantizer->peak == 0 && quantizer->width > ROW_PIECE) {
        job.piece = ROW_PIECE;
        job.pieces = ceil_div(quantizer->width, ROW_PIECE);
    }
    return FOLLOWED_STEP(plan, run_quantized_copy, is_grouped ? follow_quantized_copy : NULL, job,
                         quantizer->rows * job.pieces, 64 + 6 * job.piece,
                         NAMED_IF(is_grouped, READS(&staged)), QUANTIZER_ACCESSES(quantizer));
}

Status finish_quantizer(Plan *plan, const Quantizer *quantizer, Tensor *y, Tensor *scales,
                        Tensor *offsets) {
    TRY(scales != NULL ? plan_copy(plan, &quantizer->scales, scales) : ACL_SUCCESS);
    TRY(offsets != NULL ? plan_copy(plan, &quantizer->offsets, offsets) : ACL_SUCCESS);
    return plan_copy(plan, &quantizer->out, y);
}

Status read_either(const char *given, const char *name, const char *no, const char *yes,
                   bool *is_yes) {
    *is_yes = strcmp(given, yes) == 0;
    return *is_yes || strcmp(given, no) == 0
               ? ACL_SUCCESS
               : INVALID("%s is \"%.40s\"; use \"%s\" or \"%s\"", name, given, no, yes);
}

Status require_round_mode(const char *given, const char *nearest) {
    return given == NULL || strcmp(given, nearest) == 0
               ? ACL_SUCCESS
               : INVALID("roundMode is \"%.40s\"; use \"%s\", which alone is implemented", given,
                         nearest);
}

Status require_no_type_max(double given) {
    return given == 0 ? ACL_SUCCESS
                      : INVALID("dstTypeMax is %g; use 0, as the result is of integers", given);
}
