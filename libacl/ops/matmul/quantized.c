/* Products with weights that are quantised, or prepared beforehand. */
#include "engines/gemm/matrix.h"
#include "engines/gemm/product.h"
#include "engines/gemm/weight_stack.h"
#include "ops/integer_matmul/scales.h"
#include "ops/matmul/matmul.h"
#include "plan/arguments.h"
#include "plans_matmul.h"
#include "tensor/layout.h"
#include "tensor/view.h"

/* Scales or offsets, as [groups, columns]. */
static Status read_group_values(const Tensor *given, const Shape *shape, Tensor *values) {
    Shape both = *shape;
    bool fits = shape_broadcast(&both, &given->shape) && shape_equal(&both, shape);
    if (!fits || (shape->dims[0] > 1 && !shape_equal(&given->shape, shape))) {
        return INVALID_ARGUMENT(given->name,
                                "has the shape %s; give it %s, a row for each group of "
                                "antiquantGroupSize rows of weight",
                                SHAPE_TEXT(&given->shape), SHAPE_TEXT(shape));
    }
    *values = view_expand(given, shape);
    return ACL_SUCCESS;
}

static Status check_bias(const Tensor *bias, int64_t columns) {
    return bias == NULL ? ACL_SUCCESS
                        : require_shape(bias, bias->rank == 2 ? SHAPE(1, columns) : SHAPE(columns));
}

/* int32 that hold eight int4 each become pairs in bytes. */
static Status read_values(Plan *plan, const Tensor *weight, int64_t depth, Tensor *values) {
    *values = *weight;
    if (weight->dtype != DT_I32) {
        return ACL_SUCCESS;
    }
    TRY(require_rank(weight, 2, 2));
    WeightStack stack;
    TRY(read_weight_stack(plan, weight, depth, SHAPE(1), false, &stack));
    *values = (Tensor){.name = weight->name,
                       .dtype = DT_I4,
                       .shape = {2, {depth, stack.columns}},
                       .strides = {stack.layout.row_stride, stack.layout.column_stride},
                       .place = {stack.storage.place.slot, 2 * stack.storage.place.offset}};
    return layout_make_paired(values);
}

Status plan_weight_quant_matmul(Plan *plan, const Tensor *x, const Tensor *weight,
                                Antiquant antiquant, const Tensor *bias, Tensor *y) {
    int64_t antiquant_group_size = antiquant.group_size;
    if (antiquant_group_size < 0 || antiquant_group_size % QUANTIZED_RUN != 0) {
        return INVALID("antiquantGroupSize is %" PRId64
                       "; use a multiple of %d, or 0 for no groups",
                       antiquant_group_size, QUANTIZED_RUN);
    }
    TRY(require_rank(x, 2, 2));
    int64_t depth = x->dims[1];
    Tensor values;
    TRY(read_values(plan, weight, depth, &values));
    Shape shape = layout_value_shape(&values);
    if (shape.rank != 2 || shape.dims[0] != depth) {
        return INVALID("%s has the shape %s and %s has %s; use a matrix of %" PRId64 " rows",
                       weight->name, SHAPE_TEXT(&shape), x->name, SHAPE_TEXT(&x->shape), depth);
    }
    int64_t columns = shape.dims[1];
    TRY(check_bias(bias, columns));

    Tensor scales, offsets;
    Weights weights = {&values, &scales, NULL, antiquant_group_size};
    Shape groups = {2, {1, columns}};
    if (antiquant_group_size > 0) {
        groups.dims[0] = ceil_div(depth, antiquant_group_size);
    } else {
        weights.group_rows = round_up(depth + 1, QUANTIZED_RUN);
    }
    TRY(read_group_values(antiquant.scale, &groups, &scales));
    if (antiquant.offset != NULL) {
        TRY(read_group_values(antiquant.offset, &groups, &offsets));
        weights.offsets = &offsets;
    }
    TRY(plan_output(plan, y, x->dtype, SHAPE(x->dims[0], columns)));
    return plan_quantized_product(plan, x, &weights, bias, y);
}

Status plan_weight_quant_batch_matmul_v2(Plan *plan,
                                         const WeightQuantBatchMatmulV2Arguments *args) {
    if (args->quant_scale == NULL && args->quant_offset != NULL) {
        return INVALID("quantOffset is given without quantScale; give both, or neither");
    }
    Antiquant antiquant = {args->antiquant_scale, args->antiquant_offset,
                           args->antiquant_group_size};
    Tensor sums = TEMPORARY_OF(DT_F32);
    TRY(plan_weight_quant_matmul(plan, args->x, args->weight, antiquant, args->bias,
                                 args->quant_scale != NULL ? &sums : args->y));
    if (args->quant_scale == NULL) {
        return ACL_SUCCESS;
    }
    TRY(plan_output(plan, args->y, DT_I8, &sums.shape));
    return plan_requantize(plan, &sums, args->quant_scale, args->quant_offset, args->y);
}

/* Products read a weight as quickly in the caller's layout, and clients go on copying and indexing
 * it as plain rows, so nothing moves. */
Status plan_trans_matmul_weight(Plan *plan, const TransMatmulWeightArguments *args) {
    plan->prepares_weight = true;
    return require_rank(args->mm_weight_ref, 2, MAX_RANK);
}
