/* Quantisation by scales that are found from the values. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/quantization/quantize.h"
#include "ops/quantization/quantizer.h"
#include "plan/arguments.h"
#include "plans_quantization.h"
#include "tensor/view.h"

#include <string.h>

float quantize_row(DType dtype, const void *row, const void *smoothing, int64_t width,
                   int8_t *out) {
    const QuantizationKernels *kernels = QUANTIZATION_KERNELS();
    const RealRun x = {row, dtype, width};
    Encoding encoding = {.dtype = DT_I8, .divides = true, .factor = {smoothing, 1}};
    encoding.divisor.all = symmetric_scale(kernels->range(x, encoding.factor), INT8_MAX);
    kernels->encode(x, &encoding, out);
    return encoding.divisor.all;
}

static Status plan_by_row(Plan *plan, const DynamicQuantArguments *args, Levels levels) {
    TRY(require_rank(args->x, 1, MAX_RANK));
    const Shape rows = shape_of_rows(&args->x->shape);
    Quantizer quantizer;
    TRY(begin_quantizer(plan, &args->x->shape, rows.rank, levels, args->y, &quantizer));
    TRY(find_row_scales(plan, &rows, args->scale, args->offset, &quantizer));
    TRY(stage_row_groups(plan, args->group_index, false, quantizer.rows, &quantizer.groups));
    TRY(stage_terms(plan, args->smooth_scales, &quantizer.groups, quantizer.width,
                    &quantizer.factor));
    TRY(plan_quantized_copy(plan, args->x, &quantizer));
    return finish_quantizer(plan, &quantizer, args->y, args->scale, args->offset);
}

Status plan_quantize_rows(Plan *plan, const Tensor *x, const Tensor *smoothing, Tensor *y,
                          Tensor *scales) {
    const DynamicQuantArguments args = {
        .x = x, .smooth_scales = smoothing, .y = y, .scale = scales};
    return plan_by_row(plan, &args, levels_of(y));
}

static Status plan_by_column(Plan *plan, const DynamicQuantArguments *args, Levels levels) {
    TRY(require_rank(args->x, 2, MAX_RANK));
    if (levels.dtype != DT_I8) {
        return INVALID("dstType is int32, for int4; use int8 with the quantMode \"perchannel\"");
    }
    TRY(plan_output(plan, args->y, DT_I8, &args->x->shape));
    const int last = args->x->rank - 1;
    Tensor x = view_transpose(args->x, last - 1, last), y = view_transpose(args->y, last - 1, last);
    DynamicQuantArguments turned = *args;
    turned.x = &x;
    turned.y = &y;
    return plan_by_row(plan, &turned, levels);
}

static Status plan_as_a_whole(Plan *plan, const DynamicQuantArguments *args, Levels levels) {
    TRY(require_rank(args->x, 1, MAX_RANK));
    Tensor x = *args->x;
    if (args->smooth_scales != NULL) {
        TRY(require_shape(args->smooth_scales, SHAPE(x.dims[x.rank - 1])));
        x = TEMPORARY_OF(DT_F32);
        TRY(MAP_AS(plan, mul, DT_F32, &x, args->x, args->smooth_scales));
    }
    Quantizer quantizer;
    TRY(begin_quantizer(plan, &x.shape, 0, levels, args->y, &quantizer));
    TRY(find_row_scales(plan, SHAPE(1), args->scale, args->offset, &quantizer));
    TRY(plan_quantized_copy(plan, &x, &quantizer));
    return finish_quantizer(plan, &quantizer, args->y, args->scale, args->offset);
}

Status plan_dynamic_quant(Plan *plan, const DynamicQuantArguments *args) {
    TRY(require_no_type_max(args->dst_type_max));
    const Levels levels =
        args->dst_type == DT_NONE ? levels_of(args->y) : levels_stored_as(args->dst_type);
    const char *mode = args->quant_mode;
    if (mode == NULL) {
        return plan_by_row(plan, args, levels);
    }
    if (args->is_symmetrical && args->offset != NULL && args->offset->state == TENSOR_PENDING) {
        TRY(plan_output(plan, args->offset, DT_F32, SHAPE(0)));
        DynamicQuantArguments without_offset = *args;
        without_offset.offset = NULL;
        return plan_dynamic_quant(plan, &without_offset);
    }
    if (args->is_symmetrical != (args->offset == NULL)) {
        return INVALID("isSymmetrical is %s; %s", args->is_symmetrical ? "true" : "false",
                       args->is_symmetrical ? "pass null for offset" : "give an offset to write");
    }
    if (strcmp(mode, "pertoken") == 0) {
        return plan_by_row(plan, args, levels);
    }
    const bool is_whole = strcmp(mode, "pertensor") == 0;
    if (!is_whole && strcmp(mode, "perchannel") != 0) {
        return INVALID("quantMode is \"%.40s\"; use \"pertoken\", \"perchannel\" or \"pertensor\"",
                       mode);
    }
    if (args->group_index != NULL) {
        return INVALID("groupIndex is given with the quantMode \"%s\"; pass null", mode);
    }
    return is_whole ? plan_as_a_whole(plan, args, levels) : plan_by_column(plan, args, levels);
}
