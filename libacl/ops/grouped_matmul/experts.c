#include "ops/grouped_matmul/experts.h"

#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/integer_matmul/scales.h"
#include "plan/arguments.h"
#include "tensor/view.h"

static bool is_floating(const Tensor *tensor) {
    return dtype_category(tensor->dtype) == CATEGORY_FLOAT;
}

void read_int4_terms(Experts *experts) {
    Dequantization *terms = &experts->terms;
    if (experts->weight->dtype == DT_I8) {
        return;
    }
    terms->sum_scale = terms->offset;
    terms->offset = NULL;
    if (terms->bias != NULL && is_floating(terms->bias)) {
        terms->compensation = terms->bias;
        terms->bias = NULL;
    }
}

Status read_list_form(int64_t group_list_type, bool takes_pairs, ListForm *form) {
    if (group_list_type < 0 || group_list_type > (takes_pairs ? LIST_OF_PAIRS : LIST_OF_SIZES)) {
        return INVALID("groupListType is %" PRId64 "; use 0 for the groups' ends, or 1 for their "
                       "sizes%s",
                       group_list_type,
                       takes_pairs ? ", or 2 for pairs of an index and a size" : "");
    }
    *form = (ListForm)group_list_type;
    return ACL_SUCCESS;
}

Status stage_host_list(Plan *plan, IntArray given, const char *name, Tensor *list) {
    TRY(plan_constant(plan, list, DT_I64, SHAPE(given.count), given.values));
    list->name = name;
    return ACL_SUCCESS;
}

Status stage_rows(Plan *plan, const Tensor *x, Tensor *rows) {
    TRY(require_rank(x, 2, MAX_RANK));
    Tensor staged = *x;
    TRY(is_floating(x) ? ACL_SUCCESS : stage_activations(plan, x, &staged));
    const int last = x->rank - 1;
    return stage_reshaped(plan, &staged,
                          SHAPE(shape_product(&staged.shape, 0, last), staged.dims[last]), rows);
}

DType result_dtype_of(const Tensor *x, const Tensor *out) {
    return is_floating(x) ? x->dtype : out->dtype != DT_NONE ? out->dtype : DT_F16;
}

Status stage_result(Plan *plan, const Tensor *x, const MapKernel *activation, const Tensor *out,
                    Tensor *staged, const MapKernel **pending) {
    *pending = is_floating(x) ? activation : NULL;
    return stage_output(plan, out, *pending != NULL ? DT_F32 : out->dtype, staged);
}

Status plan_result(Plan *plan, const Tensor *staged, const MapKernel *pending, Tensor *out) {
    return pending != NULL ? plan_map(plan, pending, DT_F32, out, &staged, 1)
                           : plan_copy(plan, staged, out);
}

static Status read_antiquantization(const Experts *experts, TermsShape shape, ProductStack *stack) {
    if (is_floating(experts->weight)) {
        TRY(require_none(experts->antiquant_scale));
        return require_none(experts->antiquant_offset);
    }
    if (experts->antiquant_scale == NULL) {
        return INVALID("%s holds integers and x does not; give it an antiquantScale",
                       experts->weight->name);
    }
    shape.has_groups = true;
    stack->rounds_weights = experts->rounds_weights && experts->antiquant_scale->dtype == DT_F16;
    TRY(view_terms(experts->antiquant_scale, shape, &stack->scales));
    TRY(view_terms(experts->antiquant_offset, shape, &stack->offsets));
    if (experts->antiquant_offset != NULL) {
        TRY(require_shape(&stack->offsets, &stack->scales.shape));
    }
    return read_group_rows(&stack->scales, stack->b.depth, 0, &stack->group_rows);
}

static Status read_floating_terms(const Experts *experts, ProductStack *stack) {
    const Dequantization *terms = &experts->terms;
    const TermsShape shape = {stack->b.count, stack->b.columns, experts->weight->rank == 3, false};
    TRY(require_none(terms->scale));
    TRY(require_none(terms->offset));
    TRY(require_none(terms->token_scale));
    if (terms->bias != NULL) {
        if (!is_floating(terms->bias)) {
            return INVALID("%s is %s and x is floating; give it a floating type", terms->bias->name,
                           dtype_name(terms->bias->dtype));
        }
        TRY(view_terms(terms->bias, shape, &stack->addend));
        stack->addend = view_expand(&stack->addend, &stack->out.shape);
    }
    return read_antiquantization(experts, shape, stack);
}

Status fill_stack(Plan *plan, const Tensor *x, const Experts *experts, const Tensor *out,
                  ProductStack *stack) {
    const Tensor *weight = experts->weight;
    TRY(require_rank(weight, 2, 3));
    if (!is_floating(x) && is_floating(weight)) {
        return INVALID("%s is %s and %s holds integers; use int8 or int4 weights", weight->name,
                       dtype_name(weight->dtype), x->name);
    }
    const int64_t count = weight->rank == 3 ? weight->dims[0] : 1, rows = x->dims[0];
    if (count == 0) {
        return INVALID("%s has the shape %s; give it at least one matrix", weight->name,
                       SHAPE_TEXT(&weight->shape));
    }
    const bool keeps_blocks = is_floating(x) == is_floating(weight);
    TRY(read_weight_stack(plan, weight, x->dims[1], SHAPE(count), keeps_blocks, &stack->b));
    if (stack->b.columns != out->dims[1]) {
        return INVALID("%s has %" PRId64 " columns, and its result has %" PRId64
                       "; give the weights of one result the same columns",
                       weight->name, stack->b.columns, out->dims[1]);
    }
    const Shape of_a = {3, {count, rows, x->dims[1]}}, of_out = {3, {count, rows, out->dims[1]}};
    TRY(dims_validate(of_a.dims, 3, 1, weight->name));
    TRY(dims_validate(of_out.dims, 3, 1, weight->name));
    stack->a = view_expand(x, &of_a);
    stack->out = view_expand(out, &of_out);
    if (is_floating(x)) {
        return read_floating_terms(experts, stack);
    }
    TRY(require_none(experts->antiquant_scale));
    TRY(require_none(experts->antiquant_offset));
    TRY(read_dequantization(plan, &experts->terms, weight->rank == 3, stack));
    TRY(stage_row_scales(plan, experts->terms.token_scale, rows, &stack->row_scales));
    if (experts->terms.token_scale != NULL) {
        stack->row_scales = view_expand(&stack->row_scales, SHAPE(count, rows, 1));
    }
    return ACL_SUCCESS;
}

Status plan_expert_list_matmul(Plan *plan, const Tensor *x, const Experts *experts, int64_t count,
                               Groups groups, Tensor *out) {
    TRY(require_rank(x, 2, 2));
    TRY(require_rank(experts->weight, 2, groups.list != NULL ? 3 : 2));
    Tensor rows, result, row_scales;
    Shape values;
    TRY(stage_rows(plan, x, &rows));
    TRY(read_weight_shape(experts->weight, rows.dims[1], &values));
    TRY(plan_output(plan, out, result_dtype_of(x, out),
                    SHAPE(rows.dims[0], values.dims[values.rank - 1])));
    const MapKernel *pending;
    TRY(stage_result(plan, x, experts->terms.activation, out, &result, &pending));
    const Tensor *token_scale = experts->terms.token_scale;
    TRY(token_scale != NULL ? stage_input(plan, token_scale, DT_F32, &row_scales) : ACL_SUCCESS);
    ProductStack *stacks;
    TRY(plan_new_stacks(plan, count, &stacks));
    for (int64_t i = 0; i < count; i++) {
        Experts own = experts[i];
        own.terms.token_scale = token_scale != NULL ? &row_scales : NULL;
        own.terms.activation = experts->terms.activation;
        TRY(fill_stack(plan, &rows, &own, &result, &stacks[i]));
    }
    TRY(plan_grouped_products(plan, stacks, count, groups));
    return plan_result(plan, &result, pending, out);
}

Status plan_expert_matmul(Plan *plan, const Tensor *x, const Experts *experts, Groups groups,
                          Tensor *out) {
    return plan_expert_list_matmul(plan, x, experts, 1, groups, out);
}

/* As the product of a column of ones. */
Status plan_expert_rows(Plan *plan, const Tensor *values, int64_t rows, Groups groups,
                        Tensor *out) {
    TRY(require_rank(values, 1, 2));
    Tensor one, weight = *values;
    TRY(plan_constant(plan, &one, DT_F32, SHAPE(1), &(float){1}));
    one = view_expand(&one, SHAPE(rows, 1));
    while (weight.rank < 3) {
        weight = view_unsqueeze(&weight, 1);
    }
    return plan_expert_matmul(plan, &one, &(Experts){.weight = &weight}, groups, out);
}
