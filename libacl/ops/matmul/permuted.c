/* A batch of products whose operands and result have their axes in other orders. */
#include "engines/gemm/product.h"
#include "engines/map/copy.h"
#include "ops/integer_matmul/scales.h"
#include "plan/arguments.h"
#include "plans_matmul.h"
#include "tensor/view.h"

static Status read_order(const Tensor *model, IntArray given, const char *name, int order[3]) {
    unsigned mask;
    TRY(read_axes(model, given, name, &mask));
    if (given.count != 3) {
        return INVALID("%s has %" PRId64 " axes; give it each of 0, 1 and 2", name, given.count);
    }
    for (int i = 0; i < 3; i++) {
        TRY(read_axis(model, given.values[i], name, &order[i]));
    }
    return ACL_SUCCESS;
}

static Status read_operand(const Tensor *given, IntArray axes, const char *name, Tensor *view) {
    int order[3] = {0};
    TRY(require_rank(given, 3, 3));
    TRY(read_order(given, axes, name, order));
    *view = view_permute(given, order);
    return ACL_SUCCESS;
}

/* `result` has its axes in `order`. */
static Status plan_into(Plan *plan, const Tensor *a, const Tensor *b, const Tensor *bias,
                        const int order[3], const Tensor *result) {
    int inverse[3] = {0};
    for (int i = 0; i < 3; i++) {
        inverse[order[i]] = i;
    }
    Tensor view = view_permute(result, inverse);
    return plan_product(plan, a, b, bias, REAL(1), REAL(1), &view);
}

/* `result` is a contiguous temporary, whose last two axes become one and are then cut in parts. */
static Status plan_rearranged(Plan *plan, const TransposeBatchMatMulArguments *args,
                              Tensor result) {
    const int64_t parts = args->batch_split_factor, rows = result.dims[0];
    const int64_t width = result.dims[1] * result.dims[2];
    if (parts < 1 || width % parts != 0) {
        return INVALID("batchSplitFactor is %" PRId64 "; use a divisor of %" PRId64
                       ", the product of the result's last two axes",
                       parts, width);
    }
    if (args->scale != NULL) {
        tensor_set_shape(&result, SHAPE(rows, width));
        TRY(plan_requantize(plan, &result, args->scale, NULL, &result));
    }
    tensor_set_shape(&result, SHAPE(rows, parts, width / parts));
    result = parts > 1 ? view_transpose(&result, 0, 1) : result;
    TRY(plan_output(plan, args->out, args->scale != NULL ? DT_I8 : args->x1->dtype, &result.shape));
    return plan_copy(plan, &result, args->out);
}

Status plan_transpose_batch_mat_mul(Plan *plan, const TransposeBatchMatMulArguments *args) {
    Tensor a, b, result;
    int order[3] = {0};
    TRY(read_operand(args->x1, args->perm_x1, "permX1", &a));
    TRY(read_operand(args->x2, args->perm_x2, "permX2", &b));
    TRY(read_order(&a, args->perm_y, "permY", order));
    if (a.dims[0] != b.dims[0] || a.dims[2] != b.dims[1]) {
        return INVALID("x1 has the shape %s and x2 has %s, once permuted; make them [batch, rows, "
                       "depth] and [batch, depth, columns]",
                       SHAPE_TEXT(&a.shape), SHAPE_TEXT(&b.shape));
    }
    TRY(args->bias != NULL ? require_shape(args->bias, SHAPE(b.dims[2])) : ACL_SUCCESS);
    const int64_t dims[3] = {a.dims[0], a.dims[1], b.dims[2]};
    const Shape shape = {3, {dims[order[0]], dims[order[1]], dims[order[2]]}};
    if (args->scale == NULL && args->batch_split_factor == 1) {
        TRY(plan_output(plan, args->out, a.dtype, &shape));
        return plan_into(plan, &a, &b, args->bias, order, args->out);
    }
    TRY(plan_temporary(plan, &result, args->scale != NULL ? DT_F32 : a.dtype, &shape));
    TRY(plan_into(plan, &a, &b, args->bias, order, &result));
    return plan_rearranged(plan, args, result);
}
