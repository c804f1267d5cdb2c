/* GroupedMatmul, whose operands are lists: of one tensor that the groups share, or of one each. */
#include "engines/map/map.h"
#include "engines/map/relayout.h"
#include "engines/map/stage.h"
#include "ops/grouped_matmul/experts.h"
#include "ops/integer_matmul/scales.h"
#include "plan/arguments.h"
#include "plans_grouped_matmul.h"
#include "tensor/view.h"

enum { NO_GROUPS = -1, GROUPS_OF_ROWS = 0, GROUPS_OF_DEPTH = 2 };

typedef struct Call {
    const GroupedMatmulArguments *args;
    const MapKernel *activation;
    Groups groups;
    IntArray host_list;
    bool joins_results;
    bool is_stacked; /* the one weight has rank 3 */
    int64_t count;   /* of weights */
} Call;

static const Tensor *member(TensorList list, int64_t index) {
    return index < list.count ? given_or_null(&list.items[index]) : NULL;
}

static Status require_length(TensorList list, const char *name, int64_t length, const char *model) {
    /* One empty tensor is how some callers say "none". */
    if (list.count != 0 && list.count != length && (list.count > 1 || member(list, 0) != NULL)) {
        return INVALID("%s has %" PRId64 " tensors; give it %" PRId64 ", as %s has, or none", name,
                       list.count, length, model);
    }
    return ACL_SUCCESS;
}

static Status require_no_members(TensorList list) {
    for (int64_t i = 0; i < list.count; i++) {
        TRY(list.items[i].state == TENSOR_PENDING
                ? INVALID("%s is not implemented; pass an empty list", list.items[i].name)
                : require_none(&list.items[i]));
    }
    return ACL_SUCCESS;
}

static Status require_one_dtype(TensorList list, const char *name) {
    if (list.count == 0) {
        return INVALID("%s is empty; give it at least one tensor", name);
    }
    for (int64_t i = 1; i < list.count; i++) {
        TRY(require_same_dtype(&list.items[i], &list.items[0]));
    }
    return ACL_SUCCESS;
}

static Status read_activation(int64_t type, const MapKernel **kernel) {
    const MapKernel *kernels[] = {NULL, MAP_KERNEL(relu),      MAP_KERNEL(gelu_tanh),
                                  NULL, MAP_KERNEL(fast_gelu), MAP_KERNEL(silu)};
    if (type < 0 || type >= (int64_t)COUNT_OF(kernels) || (type > 0 && kernels[type] == NULL)) {
        return INVALID("actType is %" PRId64 "; use 0 for none, 1 for ReLU, 2 for GELU by tanh, 4 "
                       "for FastGelu or 5 for SiLU",
                       type);
    }
    *kernel = kernels[type];
    return ACL_SUCCESS;
}

static Status check_lists(const GroupedMatmulArguments *args) {
    TRY(require_one_dtype(args->x, "x"));
    TRY(require_one_dtype(args->weight, "weight"));
    const int64_t count = args->weight.count;
    TRY(require_length(args->bias, "bias", count, "weight"));
    TRY(require_length(args->scale, "scale", count, "weight"));
    TRY(require_length(args->offset, "offset", count, "weight"));
    TRY(require_length(args->antiquant_scale, "antiquantScale", count, "weight"));
    TRY(require_length(args->antiquant_offset, "antiquantOffset", count, "weight"));
    TRY(require_length(args->per_token_scale, "perTokenScale", args->x.count, "x"));
    TRY(require_no_members(args->activation_input));
    TRY(require_no_members(args->activation_quant_scale));
    TRY(require_no_members(args->activation_quant_offset));
    TRY(require_no_members(args->activation_feature_out));
    TRY(require_no_members(args->dyn_quant_scale_out));
    for (int64_t i = 0; i < count; i++) {
        TRY(require_rank(&args->weight.items[i], 2, count > 1 ? 2 : 3));
    }
    return ACL_SUCCESS;
}

static Status require_outputs(TensorList out, int64_t count) {
    return out.count == count ? ACL_SUCCESS
                              : INVALID("out has %" PRId64 " tensors; give it %" PRId64
                                        ", as splitItem and the groups say",
                                        out.count, count);
}

static Experts experts_of(const Call *call, int64_t index, const Tensor *token_scale) {
    const GroupedMatmulArguments *args = call->args;
    Experts experts = {&args->weight.items[index],
                       {.scale = member(args->scale, index),
                        .offset = member(args->offset, index),
                        .token_scale = token_scale,
                        .bias = member(args->bias, index),
                        .activation = call->activation},
                       member(args->antiquant_scale, index),
                       member(args->antiquant_offset, index),
                       false};
    if (args->x.items->dtype == DT_I8) {
        read_int4_terms(&experts);
    }
    return experts;
}

/* One x and one result, whose rows the list shares out. */
static Status plan_shared_rows(Plan *plan, const Call *call) {
    const GroupedMatmulArguments *args = call->args;
    const int64_t count = args->weight.count;
    Experts *experts = arena_alloc(&plan->arena, (size_t)count, sizeof *experts);
    if (experts == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (int64_t i = 0; i < count; i++) {
        experts[i] = experts_of(call, i, member(args->per_token_scale, 0));
    }
    return plan_expert_list_matmul(plan, args->x.items, experts, count, call->groups,
                                   args->out.items);
}

/* The product `index` of a stack, as a stack of one. */
static void select_product(ProductStack *stack, int64_t index) {
    Tensor *tensors[] = {&stack->a,          &stack->out,       &stack->addend,
                         &stack->scales,     &stack->offsets,   &stack->integer_bias,
                         &stack->early_bias, &stack->row_scales};
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        if (tensors[i]->rank > 0) {
            *tensors[i] = view_slice(tensors[i], 0, index, 1, 1);
        }
    }
    stack->b = weight_stack_member(&stack->b, index);
}

/* What one group reads and writes, where the tensors' own shapes say that. */
typedef struct Part {
    Tensor x, token_scale, result;
    const MapKernel *pending;
} Part;

/* A pending result has no rows yet, and only a list on the host can say how many it gets. */
static Status rows_of_result(const Call *call, int64_t index, int64_t begin, int64_t left,
                             int64_t *rows) {
    const Tensor *out = &call->args->out.items[index];
    if (out->state == TENSOR_PENDING && call->host_list.count != call->count) {
        return INVALID("%s has no shape, and only the data say what it is; make it beforehand",
                       out->name);
    }
    if (out->state == TENSOR_PENDING) {
        *rows = max_i64(call->host_list.values[index], begin - 1) - begin;
    } else {
        TRY(require_rank(out, 2, 2));
        *rows = out->dims[0];
    }
    if (*rows < 0 || *rows > left) {
        return INVALID("%s gets %" PRId64 " rows, but x has %" PRId64
                       " left; give the results the shapes that groupList says",
                       out->name, *rows, left);
    }
    return ACL_SUCCESS;
}

static Status read_part_inputs(Plan *plan, const Call *call, Part *parts) {
    const GroupedMatmulArguments *args = call->args;
    const bool shares_x = args->x.count < call->count;
    Tensor whole = {0}, scales = {0};
    for (int64_t i = 0, begin = 0, rows; i < call->count; i++) {
        if (i < args->x.count) {
            const Tensor *x = &args->x.items[i];
            TRY(require_rank(x, 2, shares_x || call->joins_results ? 2 : MAX_RANK));
            TRY(stage_rows(plan, x, &whole));
            TRY(stage_row_scales(plan, member(args->per_token_scale, i), whole.dims[0], &scales));
            begin = 0;
        }
        rows = whole.dims[0];
        TRY(shares_x ? rows_of_result(call, i, begin, rows - begin, &rows) : ACL_SUCCESS);
        parts[i].x = view_slice(&whole, 0, begin, rows, 1);
        parts[i].token_scale = scales.rank > 0 ? view_slice(&scales, 1, begin, rows, 1) : scales;
        begin += rows;
    }
    return ACL_SUCCESS;
}

/* Declares the output `index`, which gets `rows` rows, and stages it as a matrix. */
static Status stage_part_result(Plan *plan, const Call *call, int64_t index, int64_t rows,
                                Part *part) {
    const GroupedMatmulArguments *args = call->args;
    const Tensor *x = &args->x.items[index < args->x.count ? index : 0];
    Tensor *out = &args->out.items[index];
    Shape values, shape = x->rank > 2 ? x->shape : *SHAPE(rows, 0);
    TRY(read_weight_shape(&args->weight.items[call->is_stacked ? 0 : index], part->x.dims[1],
                          &values));
    const int64_t columns = shape.dims[shape.rank - 1] = values.dims[values.rank - 1];
    TRY(plan_output(plan, out, result_dtype_of(x, out), &shape));
    TRY(stage_result(plan, x, call->activation, out, &part->result, &part->pending));
    tensor_set_shape(&part->result, SHAPE(rows, columns));
    return ACL_SUCCESS;
}

/* Each group takes its matrix from the whole stack, so any copy of that is made once, beforehand.
 */
static Status stage_stack(Plan *plan, const Tensor *x, const Tensor *weight, Tensor *staged) {
    *staged = *weight;
    if (weight->layout.kind == LAYOUT_BLOCKED) {
        TRY(stage_unblocked(plan, weight, staged));
    }
    if (weight->dtype != DT_I32) {
        return ACL_SUCCESS;
    }
    const int packed = weight->dims[1] == x->dims[1] ? 2 : 1;
    Tensor turned = view_transpose(staged, packed, 2);
    TRY(stage_input(plan, &turned, DT_I32, &turned));
    *staged = view_transpose(&turned, packed, 2);
    return ACL_SUCCESS;
}

/* x, or the result, or both have a tensor for each group. */
static Status plan_separate_rows(Plan *plan, const Call *call) {
    const GroupedMatmulArguments *args = call->args;
    Part *parts = arena_alloc(&plan->arena, (size_t)call->count, sizeof *parts);
    if (parts == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    TRY(read_part_inputs(plan, call, parts));
    int64_t total = 0;
    for (int64_t i = 0; i < call->count; i++) {
        total = saturating_add(total, parts[i].x.dims[0]);
    }
    for (int64_t i = 0; i < args->out.count; i++) {
        TRY(stage_part_result(plan, call, i, call->joins_results ? total : parts[i].x.dims[0],
                              &parts[i]));
    }
    Tensor stacked;
    TRY(call->is_stacked ? stage_stack(plan, &parts->x, args->weight.items, &stacked)
                         : ACL_SUCCESS);
    ProductStack *stacks;
    TRY(plan_new_stacks(plan, call->count, &stacks));
    for (int64_t i = 0, begin = 0; i < call->count; begin += parts[i++].x.dims[0]) {
        const Part *part = &parts[i];
        Tensor result = call->joins_results
                            ? view_slice(&parts->result, 0, begin, part->x.dims[0], 1)
                            : part->result;
        Experts experts = experts_of(call, call->is_stacked ? 0 : i,
                                     part->token_scale.rank > 0 ? &part->token_scale : NULL);
        experts.weight = call->is_stacked ? &stacked : experts.weight;
        TRY(fill_stack(plan, &part->x, &experts, &result, &stacks[i]));
        select_product(&stacks[i], call->is_stacked ? i : 0);
    }
    Groups groups = {SPLIT_NONE, call->groups.list, call->groups.form};
    TRY(plan_grouped_products(plan, stacks, call->count, groups));
    for (int64_t i = 0; i < args->out.count; i++) {
        tensor_set_shape(&parts[i].result, &args->out.items[i].shape);
        TRY(plan_result(plan, &parts[i].result, parts[i].pending, &args->out.items[i]));
    }
    return ACL_SUCCESS;
}

/* result[group] = x[:, its range] @ weight[its range] + addend[group]. `result` is contiguous. */
static Status plan_depth_groups(Plan *plan, const Tensor *x, const Tensor *weight, Groups groups,
                                const Tensor *addend, const Tensor *result) {
    const int64_t count = result->dims[0];
    const Shape of_a = {3, {count, x->dims[0], x->dims[1]}};
    TRY(dims_validate(of_a.dims, 3, 1, x->name));
    TRY(dims_validate((int64_t[]){count, weight->dims[0], weight->dims[1]}, 3, 1, weight->name));
    ProductStack *stack;
    TRY(plan_new_stacks(plan, 1, &stack));
    TRY(read_weight_stack(plan, weight, x->dims[1], SHAPE(count), false, &stack->b));
    stack->a = view_expand(x, &of_a);
    stack->out = *result;
    if (addend != NULL) {
        stack->addend = *addend;
    }
    return plan_grouped_products(plan, stack, 1, groups);
}

static Status check_depth_operands(const Tensor *x, const Tensor *weight, const Tensor *list) {
    const DTypeSet floats = DTYPE_BIT(DT_F32) | DTYPE_BIT(DT_F16) | DTYPE_BIT(DT_BF16);
    TRY(dtype_require(x->dtype, floats, x->name));
    TRY(dtype_require(weight->dtype, floats, weight->name));
    TRY(require_rank(x, 2, 2));
    TRY(require_rank(weight, 2, 2));
    return require_rank(list, 1, 1);
}

static Status plan_depth_call(Plan *plan, const Call *call) {
    const GroupedMatmulArguments *args = call->args;
    const TensorList unused[] = {args->bias,
                                 args->scale,
                                 args->offset,
                                 args->antiquant_scale,
                                 args->antiquant_offset,
                                 args->per_token_scale};
    for (size_t i = 0; i < COUNT_OF(unused); i++) {
        TRY(require_no_members(unused[i]));
    }
    TRY(require_supported(args->act_type, 0, "actType"));
    if (args->x.count != 1 || args->weight.count != 1 || !call->joins_results ||
        call->groups.list == NULL) {
        return INVALID(
            "groupType is 2; give it one x, one weight, a groupList, and splitItem 2 or 3");
    }
    const Tensor *x = args->x.items, *weight = args->weight.items;
    TRY(check_depth_operands(x, weight, call->groups.list));
    TRY(require_outputs(args->out, 1));
    Tensor *out = args->out.items, result;
    TRY(plan_output(plan, out, x->dtype,
                    SHAPE(call->groups.list->dims[0], x->dims[0], weight->dims[1])));
    TRY(stage_output(plan, out, out->dtype, &result));
    TRY(plan_depth_groups(plan, x, weight, call->groups, NULL, &result));
    return plan_copy(plan, &result, out);
}

static Status check_options(const GroupedMatmulArguments *args) {
    if (args->split_item < 0 || args->split_item > 3) {
        return INVALID("splitItem is %" PRId64
                       "; use 0 or 1 for a result for each group, or 2 or 3 "
                       "for one",
                       args->split_item);
    }
    if (args->group_type != NO_GROUPS && args->group_type != GROUPS_OF_ROWS &&
        args->group_type != GROUPS_OF_DEPTH) {
        return INVALID("groupType is %" PRId64 "; use -1 for none, 0 for groups of x's rows, or 2 "
                       "for groups of its columns",
                       args->group_type);
    }
    return ACL_SUCCESS;
}

Status plan_grouped_matmul(Plan *plan, const GroupedMatmulArguments *args) {
    TRY(check_options(args));
    TRY(check_lists(args));
    Call call = {.args = args,
                 .groups = {args->group_type == GROUPS_OF_DEPTH ? SPLIT_DEPTH : SPLIT_ROWS,
                            .list = given_or_null(args->group_list)},
                 .host_list = args->host_list,
                 .joins_results = args->split_item >= 2,
                 .is_stacked = args->weight.items->rank == 3};
    call.count = call.is_stacked ? args->weight.items->dims[0] : args->weight.count;
    TRY(read_list_form(args->group_list_type, args->group_type != GROUPS_OF_DEPTH,
                       &call.groups.form));
    TRY(read_activation(args->act_type, &call.activation));
    Tensor list;
    if (call.host_list.count > 0) {
        TRY(stage_host_list(plan, call.host_list, "groupList", &list));
        call.groups.list = &list;
    }
    if (args->group_type == GROUPS_OF_DEPTH) {
        return plan_depth_call(plan, &call);
    }
    if (call.count == 0 ||
        (args->x.count != call.count && (args->x.count != 1 || call.groups.list == NULL))) {
        return INVALID("x has %" PRId64 " tensors, for %" PRId64
                       " weights; give it one for each, or one with a groupList",
                       args->x.count, call.count);
    }
    TRY(require_outputs(args->out, call.joins_results ? 1 : call.count));
    return args->x.count == 1 && call.joins_results && call.groups.list != NULL
               ? plan_shared_rows(plan, &call)
               : plan_separate_rows(plan, &call);
}

Status plan_grouped_matmul_add(Plan *plan, const GroupedMatmulAddArguments *args) {
    TRY(require_supported(args->group_type, GROUPS_OF_DEPTH, "groupType"));
    Groups groups = {SPLIT_DEPTH, args->group_list, LIST_OF_ENDS};
    TRY(read_list_form(args->group_list_type, false, &groups.form));
    TRY(check_depth_operands(args->x, args->weight, args->group_list));
    Tensor x = args->transpose_x ? view_transpose(args->x, 0, 1) : *args->x;
    Tensor weight = args->transpose_weight ? view_transpose(args->weight, 0, 1) : *args->weight;
    Tensor *y = args->y_ref, sums;
    const Shape shape = {3, {args->group_list->dims[0], x.dims[0], weight.dims[1]}};
    TRY(require_shape(y, y->rank == 2
                             ? SHAPE(saturating_mul(shape.dims[0], shape.dims[1]), shape.dims[2])
                             : &shape));
    TRY(stage_input(plan, y, y->dtype, &sums));
    Tensor stacked = sums;
    tensor_set_shape(&stacked, &shape);
    TRY(plan_depth_groups(plan, &x, &weight, groups, &stacked, &stacked));
    return plan_copy(plan, &sums, y);
}
