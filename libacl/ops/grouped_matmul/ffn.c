/* Two products with an activation between them. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/grouped_matmul/experts.h"
#include "ops/integer_matmul/scales.h"
#include "plan/arguments.h"
#include "plans_grouped_matmul.h"

#include <string.h>

static Status read_activation(const char *name, const MapKernel **kernel) {
    const struct {
        const char *name;
        const MapKernel *kernel;
    } known[] = {{"relu", MAP_KERNEL(relu)},
                 {"gelu", MAP_KERNEL(gelu)},
                 {"fastgelu", MAP_KERNEL(fast_gelu)},
                 {"silu", MAP_KERNEL(silu)}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcmp(name, known[i].name) == 0) {
            *kernel = known[i].kernel;
            return ACL_SUCCESS;
        }
    }
    return INVALID("activation is \"%.40s\"; use \"relu\", \"gelu\", \"fastgelu\" or \"silu\", as "
                   "the gated ones are not implemented",
                   name);
}

/* hidden = kernel(hidden, given), in hidden's type. */
static Status plan_for_each_row(Plan *plan, const MapKernel *kernel, const Tensor *given,
                                Groups groups, Tensor *hidden) {
    Tensor operand = *given;
    if (groups.list != NULL) {
        operand = TEMPORARY_OF(DT_F32);
        TRY(plan_expert_rows(plan, given, hidden->dims[0], groups, &operand));
        operand.name = given->name;
    }
    return plan_map(plan, kernel, hidden->dtype, hidden, TENSORS(hidden, &operand));
}

/* Each stage is rounded to hidden's type, as a chip's are, since that decides which int8 it gives.
 */
static Status plan_quantized_hidden(Plan *plan, const FfnArguments *args,
                                    const MapKernel *activation, Groups groups, Tensor *hidden) {
    TRY(plan_map(plan, activation, DT_NONE, hidden, TENSORS(hidden)));
    TRY(plan_for_each_row(plan, MAP_KERNEL(mul), args->scale, groups, hidden));
    if (given_or_null(args->offset) != NULL) {
        TRY(plan_for_each_row(plan, MAP_KERNEL(add), args->offset, groups, hidden));
    }
    Tensor values = *hidden;
    *hidden = TEMPORARY_OF(DT_I8);
    return plan_round_to_int8(plan, &values, hidden);
}

Status plan_ffn(Plan *plan, const FfnArguments *args) {
    const MapKernel *activation = NULL;
    TRY(read_activation(args->activation, &activation));
    Tensor list, rows, result;
    Groups groups = {.list = given_or_null(args->expert_tokens),
                     .form = args->tokens_index_flag ? LIST_OF_ENDS : LIST_OF_SIZES};
    if (args->host_list.count > 0) {
        TRY(stage_host_list(plan, args->host_list, "expertTokens", &list));
        groups.list = &list;
    }
    groups.split = groups.list != NULL ? SPLIT_ROWS : SPLIT_NONE;
    Experts first = {args->weight1,
                     {.scale = given_or_null(args->deq_scale1), .bias = given_or_null(args->bias1)},
                     given_or_null(args->antiquant_scale1),
                     given_or_null(args->antiquant_offset1),
                     true};
    Experts second = {
        args->weight2,
        {.scale = given_or_null(args->deq_scale2), .bias = given_or_null(args->bias2)},
        given_or_null(args->antiquant_scale2),
        given_or_null(args->antiquant_offset2),
        true};
    const bool is_quantized = args->x->dtype == DT_I8;
    if (!is_quantized) {
        TRY(require_none(args->scale));
        TRY(require_none(args->offset));
        first.terms.activation = activation;
    } else if (args->scale == NULL || first.terms.scale == NULL || second.terms.scale == NULL) {
        return INVALID("x is int8; give it scale, deqScale1 and deqScale2");
    }
    const DType dtype = result_dtype_of(args->x, args->y);
    Tensor hidden = TEMPORARY_OF(is_quantized && dtype == DT_F16 ? DT_F16 : DT_F32);
    TRY(stage_rows(plan, args->x, &rows));
    TRY(plan_expert_matmul(plan, &rows, &first, groups, &hidden));
    TRY(is_quantized ? plan_quantized_hidden(plan, args, activation, groups, &hidden)
                     : ACL_SUCCESS);

    Shape values, shape = args->x->shape;
    TRY(read_weight_shape(args->weight2, hidden.dims[1], &values));
    const int64_t columns = shape.dims[shape.rank - 1] = values.dims[values.rank - 1];
    TRY(plan_output(plan, args->y, dtype, &shape));
    TRY(stage_output(plan, args->y, args->y->dtype, &result));
    Tensor matrix = result;
    tensor_set_shape(&matrix, SHAPE(rows.dims[0], columns));
    TRY(plan_expert_matmul(plan, &hidden, &second, groups, &matrix));
    return plan_copy(plan, &result, args->y);
}
