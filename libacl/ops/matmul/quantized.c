/* Products with weights that are quantised, or prepared beforehand. */
#include "engines/gemm/kernels.h"
#include "engines/gemm/product.h"
#include "plan/arguments.h"
#include "plans_matmul.h"
#include "tensor/view.h"

/* The shape that the caller gave: int4 values are captured in pairs. */
static Shape shape_in_values(const Tensor *weight) {
    Shape shape = weight->shape;
    if (weight->layout.kind == LAYOUT_PAIRED) {
        shape.dims[weight->layout.paired_axis] *= 2;
    }
    return shape;
}

/* Scales or offsets, as [groups, columns]. */
static Status read_group_values(const Tensor *given, const Shape *shape, Tensor *values) {
    Shape both = *shape;
    bool fits = shape_broadcast(&both, &given->shape) && shape_equal(&both, shape);
    if (!fits || (shape->dims[0] > 1 && !shape_equal(&given->shape, shape))) {
        return INVALID("%s has the shape %s; give it %s, a row for each group of "
                       "antiquantGroupSize rows of weight",
                       given->name, SHAPE_TEXT(&given->shape), SHAPE_TEXT(shape));
    }
    *values = view_expand(given, shape);
    return ACL_SUCCESS;
}

static Status check_bias(const Tensor *bias, int64_t columns) {
    return bias == NULL ? ACL_SUCCESS
                        : require_shape(bias, bias->rank == 2 ? SHAPE(1, columns) : SHAPE(columns));
}

Status plan_weight_quant_batch_matmul_v2(Plan *plan, const Tensor *x, const Tensor *weight,
                                         const Tensor *antiquantScale,
                                         const Tensor *antiquantOffset, const Tensor *quantScale,
                                         const Tensor *quantOffset, const Tensor *bias,
                                         int64_t antiquantGroupSize, Tensor *y) {
    if (quantScale != NULL || quantOffset != NULL) {
        return INVALID("%s is given, but a quantised result is not implemented; pass null",
                       (quantScale != NULL ? quantScale : quantOffset)->name);
    }
    if (antiquantGroupSize < 0 || antiquantGroupSize % QUANTIZED_RUN != 0) {
        return INVALID("antiquantGroupSize is %" PRId64
                       "; use a multiple of %d, or 0 for no groups",
                       antiquantGroupSize, QUANTIZED_RUN);
    }
    TRY(require_rank(x, 2, 2));
    Shape shape = shape_in_values(weight);
    int64_t depth = x->dims[1];
    if (shape.rank != 2 || shape.dims[0] != depth) {
        return INVALID("weight has the shape %s and x has %s; use a matrix of %" PRId64 " rows",
                       SHAPE_TEXT(&shape), SHAPE_TEXT(&x->shape), depth);
    }
    int64_t columns = shape.dims[1];
    TRY(check_bias(bias, columns));

    Tensor scales, offsets;
    Weights weights = {weight, &scales, NULL, antiquantGroupSize};
    Shape groups = {2, {1, columns}};
    if (antiquantGroupSize > 0) {
        groups.dims[0] = ceil_div(depth, antiquantGroupSize);
    } else {
        weights.group_rows = round_up(depth + 1, QUANTIZED_RUN);
    }
    TRY(read_group_values(antiquantScale, &groups, &scales));
    if (antiquantOffset != NULL) {
        TRY(read_group_values(antiquantOffset, &groups, &offsets));
        weights.offsets = &offsets;
    }
    TRY(plan_output(plan, y, x->dtype, SHAPE(x->dims[0], columns)));
    return plan_quantized_product(plan, x, &weights, bias, y);
}

/* Products read a weight as quickly in the caller's layout, and clients go on copying and indexing
 * it as plain rows, so nothing moves. */
Status plan_trans_matmul_weight(Plan *plan, Tensor *mmWeightRef) {
    plan->prepares_weight = true;
    return require_rank(mmWeightRef, 2, MAX_RANK);
}
