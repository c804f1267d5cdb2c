/* The plans of single.toml. */
#include "engines/map/copy.h"
#include "engines/map/relayout.h"
#include "engines/map/stage.h"
#include "ops/layout/gather.h"
#include "plan/arguments.h"
#include "plans_layout.h"
#include "tensor/layout.h"

Status plan_single_cast(Plan *plan, const SingleCastArguments *args) {
    Tensor *y = args->y;
    if (args->dst_type != DT_NONE && args->dst_type != y->dtype) {
        return INVALID_ARGUMENT("dst_type", "is %s, but y is %s; make them the same",
                                dtype_name(args->dst_type), dtype_name(y->dtype));
    }
    return plan_cast(plan, &(CastArguments){.self = args->x, .dtype = y->dtype, .out = y});
}

Status plan_single_identity(Plan *plan, const SingleIdentityArguments *args) {
    const Tensor *x = args->x;
    Tensor *y = args->y;
    TRY(require_same_dtype(y, x));
    Tensor result = *y;
    /* torch_npu gives y the shape of whichever view it holds of the storage. */
    if (y->layout.kind == LAYOUT_STRIDED && tensor_is_contiguous(y) &&
        tensor_count(y) == tensor_count(x)) {
        tensor_set_shape(&result, &x->shape);
    }
    TRY(require_shape(&result, &x->shape));
    return plan_relayout(plan, x, &result);
}

/* The operands already have the formats that the attributes name. */
Status plan_single_trans_data(Plan *plan, const SingleTransDataArguments *args) {
    const Tensor *x = args->x;
    Tensor *y = args->y;
    TRY(require_supported(args->groups, 1, "groups"));
    TRY(require_same_dtype(y, x));
    Tensor result = *y;
    if (y->layout.kind == LAYOUT_STRIDED) {
        view_in_format(y, x->format, &result);
    }
    TRY(require_shape(&result, &x->shape));
    return plan_relayout(plan, x, &result);
}

Status plan_single_flatten(Plan *plan, const SingleFlattenArguments *args) {
    const Tensor *x = args->x;
    if (args->axis < -x->rank || args->axis > x->rank) {
        return INVALID_ARGUMENT("axis", "is %" PRId64 "; use %d to %d", args->axis, -x->rank,
                                x->rank);
    }
    int axis = (int)(args->axis < 0 ? args->axis + x->rank : args->axis);
    const Shape *shape =
        SHAPE(shape_product(&x->shape, 0, axis), shape_product(&x->shape, axis, x->rank));
    Tensor matrix;
    TRY(require_same_dtype(args->y, x));
    TRY(plan_output(plan, args->y, x->dtype, shape));
    TRY(stage_reshaped(plan, x, shape, &matrix));
    return plan_copy(plan, &matrix, args->y);
}

Status plan_single_fill(Plan *plan, const SingleFillArguments *args) {
    Tensor *y = args->y;
    Shape shape;
    TRY(read_shape(args->dims, y->dtype, "dims", &shape));
    /* Clients ask for a rank-0 result with the dims [1]. */
    if (shape_count(&shape) != 1 || tensor_count(y) != 1) {
        TRY(plan_output(plan, y, y->dtype, &shape));
    }
    return plan_inplace_fill_tensor(plan,
                                    &(InplaceFillTensorArguments){.self = y, .value = args->value});
}

Status plan_single_fill_like(Plan *plan, const SingleFillLikeArguments *args) {
    TRY(plan_output(plan, args->y, args->y->dtype, &args->x->shape));
    return plan_copy(plan, INTEGER(args->value), args->y);
}

Status plan_single_concat(Plan *plan, const SingleConcatArguments *args) {
    if (args->n != -1 && args->n != args->x.count) {
        return INVALID_ARGUMENT("N", "is %" PRId64 "; set it to the number of tensors, %" PRId64,
                                args->n, args->x.count);
    }
    if (args->adds_axis) {
        return plan_stack(
            plan, &(StackArguments){.tensors = args->x, .dim = args->concat_dim, .out = args->y});
    }
    return plan_cat(plan,
                    &(CatArguments){.tensors = args->x, .dim = args->concat_dim, .out = args->y});
}

Status plan_single_gather_v2(Plan *plan, const SingleGatherV2Arguments *args) {
    TRY(require_supported(args->batch_dims, 0, "batch_dims"));
    return plan_take_slices(plan, args->x, args->axis, args->indices, args->y);
}
