#include "ops/integer_matmul/scales.h"

#include "engines/gemm/matrix.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plan/unaligned.h"
#include "plans_integer_matmul.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

/* A packed scale has a float32's first 19 bits in its low half, a signed offset of 9 bits, and a
 * mark. */
enum { DROPPED_BITS = 13, OFFSET_SHIFT = 37, OFFSET_LIMIT = 256, MARK_SHIFT = 46 };

Status view_terms(const Tensor *given, TermsShape shape, Tensor *terms) {
    *terms = (Tensor){0};
    if (given == NULL) {
        return ACL_SUCCESS;
    }
    Tensor view = *given;
    bool fits = view.rank <= 2 + shape.is_stacked &&
                (!shape.is_stacked || (view.rank > 0 && view.dims[0] == shape.stack));
    while (fits && view.rank < 3) {
        view = view_unsqueeze(&view, shape.is_stacked);
    }
    if (!fits || (view.dims[2] != 1 && view.dims[2] != shape.columns) ||
        (view.dims[1] != 1 && !shape.has_groups)) {
        return INVALID("%s has the shape %s; give it %s, a number for each column of the weight",
                       given->name, SHAPE_TEXT(&given->shape),
                       SHAPE_TEXT(shape.is_stacked ? SHAPE(shape.stack, shape.columns)
                                                   : SHAPE(shape.columns)));
    }
    if (is_packed_scale(given)) {
        view.dtype = DT_F32;
        for (int axis = 0; axis < view.rank; axis++) {
            view.strides[axis] = view.dims[axis] > 1 ? 2 * view.strides[axis] : 0;
        }
    }
    *terms = view_expand(&view, SHAPE(shape.stack, view.dims[1], shape.columns));
    return ACL_SUCCESS;
}

Status read_group_rows(const Tensor *scales, int64_t depth, int64_t stated, int64_t *group_rows) {
    int64_t groups = scales->rank > 0 ? scales->dims[1] : 1;
    int64_t rows = groups == 0 ? 0 : stated > 0 ? stated : depth / groups;
    *group_rows = 0;
    if (groups == 1 && (stated == 0 || stated >= depth)) {
        return ACL_SUCCESS;
    }
    if (rows == 0 || rows % QUANTIZED_RUN != 0 || ceil_div(depth, rows) != groups) {
        return INVALID(
            "%s has %" PRId64 " rows, for groups of %" PRId64 " among the weight's %" PRId64
            " rows; give it a row for each group, and make the groups a multiple of %d",
            scales->rank > 0 ? scales->name : "the scale", groups, rows, depth, QUANTIZED_RUN);
    }
    *group_rows = rows;
    return ACL_SUCCESS;
}

typedef struct Packing {
    Place scales, offsets, packed;
    bool has_offsets, rounds;
} Packing;

static Status run_unpacking(const void *parameters, const Work *work) {
    const Packing *job = parameters;
    const LooseI64 *packed = work_data(work, job->packed);
    LooseF32 *offsets = work_data(work, job->offsets);
    for (int64_t i = work->begin; i < work->end; i++) {
        int field = (int)(packed[i] >> OFFSET_SHIFT & (2 * OFFSET_LIMIT - 1));
        offsets[i] = (float)((field ^ OFFSET_LIMIT) - OFFSET_LIMIT);
    }
    return ACL_SUCCESS;
}

Status stage_packed_offsets(Plan *plan, const Tensor *packed, Tensor *offsets) {
    Tensor staged;
    TRY(stage_input(plan, packed, packed->dtype, &staged));
    TRY(plan_temporary(plan, offsets, DT_F32, &packed->shape));
    offsets->name = packed->name;
    Packing job = {.offsets = offsets->place, .packed = staged.place};
    return STEP(plan, run_unpacking, job, tensor_count(packed), 12, READS(&staged),
                WRITES(offsets));
}

static Status run_packing(const void *parameters, const Work *work) {
    const Packing *job = parameters;
    const LooseF32 *scales = work_data(work, job->scales), *offsets = work_data(work, job->offsets);
    LooseI64 *packed = work_data(work, job->packed);
    for (int64_t i = work->begin; i < work->end; i++) {
        float scale = scales[i];
        uint32_t bits;
        memcpy(&bits, &scale, sizeof bits);
        if (job->rounds && !isnan(scale)) {
            bits += (1U << (DROPPED_BITS - 1)) - 1 + (bits >> DROPPED_BITS & 1);
        }
        int64_t word = (int64_t)(bits >> DROPPED_BITS << DROPPED_BITS) | (int64_t)1 << MARK_SHIFT;
        if (job->has_offsets && !isnan(offsets[i])) {
            float offset = fminf(fmaxf(rintf(offsets[i]), -OFFSET_LIMIT), OFFSET_LIMIT - 1);
            word |= ((int64_t)offset & (2 * OFFSET_LIMIT - 1)) << OFFSET_SHIFT;
        }
        packed[i] = word;
    }
    return ACL_SUCCESS;
}

static Status stage_expanded(Plan *plan, const Tensor *given, const Shape *shape, Tensor *staged) {
    Tensor expanded = view_expand(given, shape);
    return stage_input(plan, &expanded, DT_F32, staged);
}

Status plan_trans_quant_param_v2(Plan *plan, const TransQuantParamV2Arguments *args) {
    if (args->round_mode != 0 && args->round_mode != 1) {
        return INVALID("roundMode is %" PRId64 "; use 0 to truncate or 1 to round to nearest",
                       args->round_mode);
    }
    const Tensor *offset = given_or_null(args->offset);
    Shape shape;
    TRY(broadcast_shape(&shape, (const Tensor *[]){args->scale, offset}, offset != NULL ? 2 : 1));
    TRY(plan_output(plan, args->out, DT_I64, &shape));
    Tensor scales, offsets = {0}, packed;
    TRY(stage_expanded(plan, args->scale, &shape, &scales));
    TRY(offset != NULL ? stage_expanded(plan, offset, &shape, &offsets) : ACL_SUCCESS);
    TRY(stage_output(plan, args->out, args->out->dtype, &packed));
    Packing job = {scales.place, offsets.place, packed.place, offset != NULL,
                   args->round_mode == 1};
    TRY(STEP(plan, run_packing, job, shape_count(&shape), 16, READS(&scales), READS(&offsets),
             WRITES(&packed)));
    return plan_copy(plan, &packed, args->out);
}

Status stage_row_scales(Plan *plan, const Tensor *given, int64_t rows, Tensor *scales) {
    *scales = (Tensor){0};
    if (given == NULL) {
        return ACL_SUCCESS;
    }
    int64_t count = tensor_count(given);
    if (count != 1 && count != rows) {
        return INVALID("%s has the shape %s; give it [%" PRId64 "], a number for each row",
                       given->name, SHAPE_TEXT(&given->shape), rows);
    }
    Tensor staged;
    TRY(stage_input(plan, given, DT_F32, &staged));
    tensor_set_shape(&staged, SHAPE(1, count, 1));
    *scales = view_expand(&staged, SHAPE(1, rows, 1));
    return ACL_SUCCESS;
}

Status plan_round_to_int8(Plan *plan, Tensor *values, Tensor *out) {
    TRY(MAP(plan, round, values, values));
    TRY(MAP(plan, clamp, values, values, REAL(INT8_MIN), REAL(INT8_MAX)));
    return plan_copy(plan, values, out);
}

static Status view_row(const Tensor *given, int64_t columns, Tensor *row) {
    TRY(view_terms(given, (TermsShape){.stack = 1, .columns = columns}, row));
    *row = view_select(row, 0, 0);
    *row = view_select(row, 0, 0);
    return ACL_SUCCESS;
}

Status plan_requantize(Plan *plan, Tensor *values, const Tensor *scale, const Tensor *offset,
                       Tensor *out) {
    int64_t columns = values->dims[values->rank - 1];
    Tensor row, unpacked;
    TRY(view_row(scale, columns, &row));
    TRY(MAP(plan, mul, values, values, &row));
    if (offset == NULL && is_packed_scale(scale)) {
        TRY(stage_packed_offsets(plan, scale, &unpacked));
        offset = &unpacked;
    }
    if (offset != NULL) {
        TRY(view_row(offset, columns, &row));
        TRY(MAP(plan, add, values, values, &row));
    }
    return plan_round_to_int8(plan, values, out);
}
