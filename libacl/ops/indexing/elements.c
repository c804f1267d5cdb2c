/* An index for each element. */
#include "ops/indexing/elements.h"

#include "engines/map/map.h"
#include "engines/map/named.h"
#include "ops/indexing/lookup.h"
#include "plan/arguments.h"
#include "plans_indexing.h"
#include "tensor/view.h"

/* `free_axis` is one along which the index may be the longer, or -1. */
static Status require_index_within(const Tensor *index, const Tensor *tensor, int free_axis) {
    Tensor inner = view_at_least_1d(index), outer = view_at_least_1d(tensor);
    bool fits = inner.rank == outer.rank;
    for (int axis = 0; fits && axis < inner.rank; axis++) {
        fits = axis == free_axis || inner.dims[axis] <= outer.dims[axis];
    }
    if (fits || tensor_count(index) == 0) {
        return ACL_SUCCESS;
    }
    return INVALID("index has the shape %s and %s has %s; give index as many dimensions, and none "
                   "longer%s",
                   SHAPE_TEXT(&index->shape), tensor->name, SHAPE_TEXT(&tensor->shape),
                   free_axis >= 0 ? " except dim" : "");
}

/* The lookup has the shape of `index`. */
static Status lookup_elements(Plan *plan, const Tensor *self, int64_t dim, const Tensor *index,
                              Lookup *lookup) {
    if (tensor_count(index) > 0) {
        TRY(dtype_require(index->dtype, DTYPE_BIT(DT_I32) | DTYPE_BIT(DT_I64), index->name));
    }
    int axis = 0;
    TRY(read_axis(self, dim, "dim", &axis));
    TRY(require_index_within(index, self, axis));
    Tensor table = view_at_least_1d(self);
    while (table.rank < index->rank) { /* an empty index may have any rank */
        table = view_unsqueeze(&table, table.rank);
    }
    return lookup_along(plan, &table, axis, index, &index->shape, NEGATIVES_FAULT, lookup);
}

Status plan_gather(Plan *plan, const GatherArguments *args) {
    Lookup lookup;
    TRY(lookup_elements(plan, args->self, args->dim, args->index, &lookup));
    return plan_pick(plan, &lookup, args->out);
}

/* `flat` is the vector that the lookup reads: a view of `self` where there is one, or a copy. */
static Status lookup_flattened(Plan *plan, const Tensor *self, const Tensor *index, Tensor *flat,
                               Lookup *lookup) {
    TRY(stage_named_reshaped(plan, self, SHAPE(tensor_count(self)), flat));
    Tensor first = *flat;
    first.rank = 0;
    *lookup = (Lookup){.base = view_expand(&first, &index->shape), .scale = flat->strides[0]};
    return plan_positions(plan, index, flat->dims[0], NEGATIVES_COUNT_FROM_END, &lookup->positions);
}

Status plan_take(Plan *plan, const TakeArguments *args) {
    Tensor flat;
    Lookup lookup;
    TRY(lookup_flattened(plan, args->self, args->index, &flat, &lookup));
    return plan_pick(plan, &lookup, args->out);
}

Status plan_inplace_put(Plan *plan, const InplacePutArguments *args) {
    Tensor *self = args->self;
    const Tensor *index = args->index;
    const Tensor *source = args->source;
    TRY(require_same_dtype(source, self));
    if (tensor_count(source) != tensor_count(index)) {
        return INVALID("source has the shape %s and index has %s; give both as many elements",
                       SHAPE_TEXT(&source->shape), SHAPE_TEXT(&index->shape));
    }
    Tensor flat, values;
    Lookup lookup;
    TRY(lookup_flattened(plan, self, index, &flat, &lookup));
    TRY(stage_named_reshaped(plan, source, &index->shape, &values));
    TRY(plan_put(plan, &lookup, &values, args->accumulate ? MAP_KERNEL(add) : NULL));
    if (flat.place.slot == self->place.slot) {
        return ACL_SUCCESS;
    }
    tensor_set_shape(&flat, &self->shape);
    return plan_named_copy(plan, &flat, self);
}

typedef enum Combining { REPLACE, SUM, PRODUCT, MAXIMUM, MINIMUM, MEAN } Combining;

/* Divides each of the sums in `out` by the number of its terms. */
static Status divide_by_terms(Plan *plan, int64_t dim, const Tensor *index, bool include_self,
                              Tensor *out) {
    Tensor terms;
    Lookup lookup;
    TRY(plan_temporary(plan, &terms, DT_I64, &out->shape));
    TRY(plan_copy(plan, INTEGER(1), &terms));
    TRY(lookup_elements(plan, &terms, dim, index, &lookup));
    if (!include_self) {
        TRY(plan_put(plan, &lookup, INTEGER(0), NULL));
    }
    TRY(plan_put(plan, &lookup, INTEGER(1), MAP_KERNEL(add)));
    if (dtype_category(out->dtype) >= CATEGORY_FLOAT) {
        return MAP_AS(plan, div, dtype_promote(out->dtype, DT_F32), out, out, &terms);
    }
    return MAP(plan, div_floor, out, out, &terms);
}

Status plan_scatter_reduce(Plan *plan, const ScatterReduceArguments *args) {
    const Tensor *self = args->self;
    const Tensor *index = args->index;
    const Tensor *src = args->src;
    int64_t reduce = args->reduce;
    Tensor *out = args->out;
    const MapKernel *combines[] = {
        NULL,           MAP_KERNEL(add), MAP_KERNEL(mul), MAP_KERNEL(maximum), MAP_KERNEL(minimum),
        MAP_KERNEL(add)};
    if (reduce < REPLACE || reduce > MEAN) {
        return INVALID("reduce is %" PRId64
                       "; use 0 to replace, 1 to add, 2 to multiply, 3 for the "
                       "maximum, 4 for the minimum or 5 for the mean",
                       reduce);
    }
    bool compares = reduce == MAXIMUM || reduce == MINIMUM;
    if ((compares && dtype_category(self->dtype) == CATEGORY_COMPLEX) ||
        (reduce == MEAN && self->dtype == DT_BOOL)) {
        return INVALID("self has dtype %s, for which reduce %" PRId64
                       " has no meaning; cast it first",
                       dtype_name(self->dtype), reduce);
    }
    Tensor values = *src;
    if (src->state != TENSOR_SCALAR) {
        TRY(require_same_dtype(src, self));
        TRY(require_index_within(index, src, -1));
        values.shape = index->shape;
    }
    TRY(plan_output_like(plan, self, out));
    Tensor result = *out;
    result.name = self->name;
    Lookup lookup;
    TRY(lookup_elements(plan, &result, args->dim, index, &lookup));
    TRY(plan_named_copy(plan, self, out));
    if (!args->include_self && reduce != REPLACE) {
        /* An extreme may start from any of its own candidates. */
        TRY(plan_put(plan, &lookup, compares ? &values : INTEGER(reduce == PRODUCT), NULL));
    }
    TRY(plan_put(plan, &lookup, &values, combines[reduce]));
    return reduce == MEAN ? divide_by_terms(plan, args->dim, index, args->include_self, out)
                          : ACL_SUCCESS;
}

Status plan_scatter_along(Plan *plan, const Tensor *self, int64_t dim, const Tensor *index,
                          const Tensor *src, int64_t reduce, Tensor *out) {
    if (reduce < REPLACE || reduce > PRODUCT) {
        return INVALID("reduce is %" PRId64 "; use 0 to replace, 1 to add or 2 to multiply",
                       reduce);
    }
    return plan_scatter_reduce(plan, &(ScatterReduceArguments){.self = self,
                                                               .dim = dim,
                                                               .index = index,
                                                               .src = src,
                                                               .reduce = reduce,
                                                               .include_self = true,
                                                               .out = out});
}

Status plan_scatter(Plan *plan, const ScatterArguments *args) {
    return plan_scatter_along(plan, args->self, args->dim, args->index, args->src, args->reduce,
                              args->out);
}

Status plan_single_arg_max_grad(Plan *plan, const SingleArgMaxGradArguments *args) {
    const Tensor *var = args->var;
    int axis = 0;
    TRY(read_axis(var, args->dimension, "dimension", &axis));
    Shape line_ends = var->shape;
    line_ends.dims[axis] = 1;
    const Tensor *given[] = {args->indices, args->updates};
    Tensor kept[2];
    for (int i = 0; i < 2; i++) {
        if (var->rank > 1) {
            Tensor without_axis = view_select(var, axis, 0);
            TRY(require_shape(given[i], &without_axis.shape));
            kept[i] = view_unsqueeze(given[i], axis);
        } else {
            TRY(read_one_element(given[i], &kept[i]));
            tensor_set_shape(&kept[i], &line_ends);
        }
    }
    return plan_scatter_along(plan, var, axis, &kept[0], &kept[1], 0, args->y);
}
