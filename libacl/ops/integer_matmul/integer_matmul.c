#include "ops/integer_matmul/integer_matmul.h"

#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/integer_matmul/scales.h"
#include "plan/arguments.h"
#include "tensor/view.h"

enum { COMPENSATED_ZERO = 8 };

static Status read_bias(const Tensor *bias, TermsShape shape, ProductStack *stack) {
    if (bias == NULL) {
        return ACL_SUCCESS;
    }
    shape.is_stacked |= bias->rank == 3;
    if (bias->dtype != DT_I32) {
        return view_terms(bias, shape, &stack->addend);
    }
    if (stack->group_rows > 0) {
        return INVALID("%s is int32, but the scale has groups; use a floating bias", bias->name);
    }
    return view_terms(bias, shape, &stack->integer_bias);
}

static Status read_offset(Plan *plan, const Dequantization *terms, TermsShape shape,
                          ProductStack *stack) {
    const Tensor *offset = terms->offset;
    Tensor unpacked, view, sum = TEMPORARY_OF(DT_F32);
    if (offset == NULL && stack->out.dtype == DT_I8 && terms->scale != NULL &&
        is_packed_scale(terms->scale) && stack->group_rows == 0) {
        TRY(stage_packed_offsets(plan, terms->scale, &unpacked));
        offset = &unpacked;
    }
    TRY(view_terms(offset, shape, &view));
    if (offset != NULL && stack->addend.rank > 0) {
        TRY(MAP_AS(plan, add, DT_F32, &sum, &view, &stack->addend));
        stack->addend = sum;
    } else if (offset != NULL) {
        stack->addend = view;
    }
    return ACL_SUCCESS;
}

Status read_dequantization(Plan *plan, const Dequantization *terms, bool is_stacked,
                           ProductStack *stack) {
    const TermsShape plain = {stack->b.count, stack->b.columns, is_stacked, false};
    const TermsShape grouped = {stack->b.count, stack->b.columns, is_stacked, true};
    TRY(view_terms(terms->scale, grouped, &stack->scales));
    TRY(read_group_rows(&stack->scales, stack->b.depth, terms->group_rows, &stack->group_rows));
    TRY(view_terms(terms->sum_scale, grouped, &stack->offsets));
    if (terms->sum_scale != NULL) {
        int64_t groups = terms->scale != NULL ? stack->scales.dims[1] : 1;
        TRY(require_shape(&stack->offsets, SHAPE(plain.stack, groups, plain.columns)));
    }
    TRY(view_terms(terms->compensation, plain, &stack->early_bias));
    stack->a_zero = terms->compensation != NULL ? COMPENSATED_ZERO : 0;
    stack->activation = terms->activation;
    TRY(read_bias(terms->bias, plain, stack));
    TRY(read_offset(plan, terms, plain, stack));
    if (stack->addend.rank > 0) {
        stack->addend = view_expand(&stack->addend, &stack->out.shape);
    }
    if (stack->out.dtype == DT_I32) {
        if (stack->group_rows > 0 || stack->addend.rank > 0 || terms->token_scale != NULL ||
            terms->sum_scale != NULL || terms->compensation != NULL || terms->activation != NULL) {
            return INVALID("%s is int32, which gets the plain sums; give it a floating type, or "
                           "pass no offset, token scale, groups, activation or floating bias",
                           stack->out.name);
        }
        stack->scales = (Tensor){0};
    }
    return ACL_SUCCESS;
}

static Status read_batch(const Tensor *a, const Tensor *b, Shape *batch) {
    Shape of_b = b->shape;
    *batch = a->shape;
    batch->rank -= 2;
    of_b.rank -= 2;
    if (!shape_broadcast(batch, &of_b)) {
        return INVALID("%s has the shape %s and %s has %s; make the axes before the last two "
                       "equal, or 1",
                       a->name, SHAPE_TEXT(&a->shape), b->name, SHAPE_TEXT(&b->shape));
    }
    return ACL_SUCCESS;
}

static Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

/* For each row of a matrix, or else for each row of the whole batch. */
static Status read_token_scale(Plan *plan, const Tensor *given, int64_t rows, ProductStack *stack) {
    const Shape shape = {3, {stack->out.dims[0], stack->out.dims[1], 1}};
    int64_t all = shape_count(&shape);
    Tensor scales;
    TRY(stage_row_scales(plan, given, tensor_count(given) == all ? all : rows, &scales));
    scales = view_expand(&scales, SHAPE(all / scales.dims[1], scales.dims[1], 1));
    return stage_reshaped(plan, &scales, &shape, &stack->row_scales);
}

Status plan_integer_matmul(Plan *plan, const Tensor *a, const Tensor *b,
                           const Dequantization *terms, Tensor *out) {
    TRY(require_rank(a, 2, MAX_RANK));
    Tensor left, result;
    TRY(stage_activations(plan, a, &left));
    const int64_t rows = left.dims[left.rank - 2], depth = left.dims[left.rank - 1];
    Shape values, batch;
    TRY(read_weight_shape(b, depth, &values));
    TRY(read_batch(a, b, &batch));
    const int64_t columns = values.dims[values.rank - 1];
    const Shape shape = with_matrix(batch, rows, columns), of_a = with_matrix(batch, rows, depth);
    TRY(plan_output(plan, out, out->dtype != DT_NONE ? out->dtype : DT_F16, &shape));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    TRY(dims_validate(of_a.dims, (uint64_t)of_a.rank, 1, a->name));
    TRY(stage_output(plan, out, out->dtype, &result));

    /* Where every matrix meets the same b, their rows are those of one taller matrix. */
    bool is_one = shape_product(&values, 0, values.rank - 2) == 1 &&
                  (terms->bias == NULL || terms->bias->rank < 3);
    int64_t count = is_one ? 1 : shape_count(&batch), height = shape_count(&batch) / count * rows;
    values.rank -= 2;
    ProductStack *stack;
    TRY(plan_new_stacks(plan, 1, &stack));
    TRY(read_weight_stack(plan, b, depth, is_one ? &values : &batch, true, &stack->b));
    left = view_expand(&left, &of_a);
    TRY(stage_reshaped(plan, &left, SHAPE(count, height, depth), &stack->a));
    stack->out = result;
    tensor_set_shape(&stack->out, SHAPE(count, height, columns));
    TRY(read_dequantization(plan, terms, false, stack));
    if (terms->token_scale != NULL) {
        TRY(read_token_scale(plan, terms->token_scale, rows, stack));
    }
    TRY(plan_grouped_products(plan, stack, 1, (Groups){0}));
    return plan_copy(plan, &result, out);
}
