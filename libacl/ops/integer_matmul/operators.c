/* QuantMatmul and its fused forms. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/integer_matmul/integer_matmul.h"
#include "ops/integer_matmul/scales.h"
#include "plan/arguments.h"
#include "plans_integer_matmul.h"
#include "tensor/view.h"

#include <string.h>

/* Of any layout. */
static Status read_operand(const Tensor *given, bool transposes, Tensor *operand) {
    TRY(require_rank(given, 2, MAX_RANK));
    const int row = given->rank - 2, column = row + 1;
    *operand = transposes ? view_transpose(given, row, column) : *given;
    TensorLayout *layout = &operand->layout;
    *layout = given->layout;
    if (transposes && layout->kind == LAYOUT_BLOCKED) {
        layout->is_transposed = !layout->is_transposed;
    } else if (transposes && layout->kind == LAYOUT_PAIRED && layout->paired_axis >= row) {
        layout->paired_axis = (uint8_t)(row + column - layout->paired_axis);
    }
    return ACL_SUCCESS;
}

/* Three fields of 16 bits: how many rows, columns and steps of depth share a scale. */
static Status read_group_size(int64_t packed, int64_t *group_rows) {
    *group_rows = packed & UINT16_MAX;
    if ((packed >> 16 & ~(int64_t)0x10001) != 0) {
        return INVALID("groupSize is %" PRId64 "; put the groups' depth in its low 16 bits, and 0 "
                       "or 1 in each of the next two fields of 16",
                       packed);
    }
    return ACL_SUCCESS;
}

static Status read_activation(const char *name, const MapKernel **kernel) {
    if (name == NULL) {
        return ACL_SUCCESS;
    }
    bool is_exact = strcmp(name, "gelu_erf") == 0;
    *kernel = is_exact ? MAP_KERNEL(gelu) : MAP_KERNEL(gelu_tanh);
    return is_exact || strcmp(name, "gelu_tanh") == 0
               ? ACL_SUCCESS
               : INVALID("fusedOpType is \"%.40s\"; use \"gelu_erf\" or \"gelu_tanh\"", name);
}

/* (b - zero) * scale is b * scale, with -zero * scale for each of a's elements. */
static Status plan_zero_points(Plan *plan, const Tensor *zeros, const Tensor *scale, Tensor *out) {
    TRY(require_rank(scale, 2, 2));
    TRY(require_shape(zeros, &scale->shape));
    Tensor scales;
    TRY(view_terms(scale, (TermsShape){1, scale->dims[1], false, true}, &scales));
    scales = view_select(&scales, 0, 0);
    TRY(MAP_AS(plan, mul, DT_F32, out, zeros, &scales));
    return MAP(plan, mul, out, out, REAL(-1));
}

static Status read_call(const QuantMatmulArguments *args, Tensor *a, Tensor *b,
                        Dequantization *terms) {
    TRY(require_none(args->y_scale));
    TRY(require_none(args->x1_offset));
    TRY(require_none(args->x3));
    TRY(read_operand(args->x1, args->transpose_x1, a));
    TRY(read_operand(args->x2, args->transpose_x2, b));
    *terms = (Dequantization){.scale = args->x2_scale,
                              .offset = given_or_null(args->x2_offset),
                              .token_scale = given_or_null(args->x1_scale),
                              .bias = given_or_null(args->bias),
                              .compensation = given_or_null(args->y_offset)};
    if (terms->compensation != NULL) {
        TRY(dtype_require(terms->compensation->dtype, DTYPE_BIT(DT_F32), "yOffset"));
    }
    if (terms->compensation != NULL && (a->dtype != DT_I8 || b->dtype == DT_I8)) {
        return INVALID("yOffset is given, which is only for an int8 x1 with an int4 x2; pass null");
    }
    return read_activation(args->fused_op_type, &terms->activation);
}

Status plan_quant_matmul(Plan *plan, const QuantMatmulArguments *args) {
    Tensor a, b, sum_scale = TEMPORARY_OF(DT_F32);
    Dequantization terms;
    TRY(read_call(args, &a, &b, &terms));
    TRY(read_group_size(args->group_size, &terms.group_rows));
    bool has_groups = terms.group_rows > 0 || (terms.scale->rank == 2 && terms.scale->dims[0] > 1);
    if (terms.offset != NULL && has_groups) {
        TRY(plan_zero_points(plan, terms.offset, terms.scale, &sum_scale));
        terms.sum_scale = &sum_scale;
        terms.offset = NULL;
    }
    return plan_integer_matmul(plan, &a, &b, &terms, args->out);
}

/* Each product is added to the total as it is finished, so only the total takes memory. */
static Status plan_batch_sum(Plan *plan, const Tensor *a, const WeightStack *b,
                             const Dequantization *terms, const Tensor *total) {
    const int64_t batch = a->dims[0], rows = a->dims[1];
    Tensor row_scales;
    TRY(stage_row_scales(plan, terms->token_scale, batch * rows, &row_scales));
    ProductStack *stacks;
    TRY(plan_new_stacks(plan, batch, &stacks));
    for (int64_t i = 0; i < batch; i++) {
        ProductStack *stack = &stacks[i];
        stack->a = view_slice(a, 0, i, 1, 1);
        stack->b = weight_stack_member(b, i);
        stack->out = view_unsqueeze(total, 0);
        TRY(read_dequantization(plan, terms, false, stack));
        if (terms->token_scale != NULL) {
            stack->row_scales = view_slice(&row_scales, 1, i * rows, rows, 1);
        }
        if (i > 0) {
            stack->addend = stack->out;
        }
        TRY(plan_grouped_products(plan, stack, 1, (Groups){0}));
    }
    return ACL_SUCCESS;
}

Status plan_quant_matmul_reduce_sum(Plan *plan, const QuantMatmulArguments *args) {
    Tensor given, a, b, total;
    Dequantization terms;
    TRY(read_call(args, &given, &b, &terms));
    TRY(require_none(args->x2_offset));
    TRY(require_none(args->y_offset));
    TRY(require_none(args->bias));
    TRY(args->group_size == -1 ? ACL_SUCCESS : require_supported(args->group_size, 0, "groupSize"));
    TRY(require_rank(&given, 3, 3));
    TRY(require_rank(&b, 3, 3));
    TRY(stage_activations(plan, &given, &a));
    const int64_t batch = a.dims[0], rows = a.dims[1], depth = a.dims[2];
    Shape values;
    TRY(read_weight_shape(&b, depth, &values));
    const int64_t columns = values.dims[2];
    TRY(require_shape(&b, SHAPE(batch, b.dims[1], b.dims[2])));
    TRY(plan_output(plan, args->out, DT_BF16,
                    args->keep_dims ? SHAPE(1, rows, columns) : SHAPE(rows, columns)));
    if (tensor_count(&a) == 0 || columns == 0) {
        return plan_copy(plan, REAL(0), args->out);
    }
    WeightStack weights;
    TRY(read_weight_stack(plan, &b, depth, SHAPE(batch), true, &weights));
    TRY(plan_temporary(plan, &total, DT_F32, SHAPE(rows, columns)));
    TRY(plan_batch_sum(plan, &a, &weights, &terms, &total));
    return plan_copy(plan, &total, args->out);
}
