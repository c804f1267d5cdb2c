/* An index for each element. */
#include "ops/arguments.h"
#include "ops/indexing/lookup.h"
#include "ops/stage.h"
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
    int axis = 0;
    TRY(read_axis(self, dim, "dim", &axis));
    TRY(require_index_within(index, self, axis));
    Tensor table = view_at_least_1d(self);
    return lookup_along(plan, &table, axis, index, &index->shape, NEGATIVES_FAULT, lookup);
}

Status plan_gather(Plan *plan, const Tensor *self, int64_t dim, const Tensor *index, Tensor *out) {
    Lookup lookup;
    TRY(lookup_elements(plan, self, dim, index, &lookup));
    return plan_pick(plan, &lookup, out);
}

/* `flat` is the vector that the lookup reads: a view of `self` where there is one, or a copy. */
static Status lookup_flattened(Plan *plan, const Tensor *self, const Tensor *index, Tensor *flat,
                               Lookup *lookup) {
    TRY(stage_reshaped(plan, self, SHAPE(tensor_count(self)), flat));
    Tensor first = *flat;
    first.rank = 0;
    *lookup = (Lookup){.base = view_expand(&first, &index->shape), .scale = flat->strides[0]};
    return plan_positions(plan, index, flat->dims[0], NEGATIVES_COUNT_FROM_END, &lookup->positions);
}

Status plan_take(Plan *plan, const Tensor *self, const Tensor *index, Tensor *out) {
    Tensor flat;
    Lookup lookup;
    TRY(lookup_flattened(plan, self, index, &flat, &lookup));
    return plan_pick(plan, &lookup, out);
}

Status plan_inplace_put(Plan *plan, Tensor *self, const Tensor *index, const Tensor *source,
                        bool accumulate) {
    TRY(require_same_dtype(source, self));
    if (tensor_count(source) != tensor_count(index)) {
        return INVALID("source has the shape %s and index has %s; give both as many elements",
                       SHAPE_TEXT(&source->shape), SHAPE_TEXT(&index->shape));
    }
    Tensor flat, values;
    Lookup lookup;
    TRY(lookup_flattened(plan, self, index, &flat, &lookup));
    TRY(stage_reshaped(plan, source, &index->shape, &values));
    TRY(plan_put(plan, &lookup, &values, accumulate ? MAP_KERNEL(add) : NULL));
    if (flat.place.slot == self->place.slot) {
        return ACL_SUCCESS;
    }
    tensor_set_shape(&flat, &self->shape);
    return plan_copy(plan, &flat, self);
}

Status plan_scatter(Plan *plan, const Tensor *self, int64_t dim, const Tensor *index,
                    const Tensor *src, int64_t reduce, Tensor *out) {
    const MapKernel *combines[] = {NULL, MAP_KERNEL(add), MAP_KERNEL(mul)};
    if (reduce < 0 || reduce >= (int64_t)COUNT_OF(combines)) {
        return INVALID("reduce is %" PRId64 "; use 0 to replace, 1 to add or 2 to multiply",
                       reduce);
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
    TRY(lookup_elements(plan, &result, dim, index, &lookup));
    TRY(plan_copy(plan, self, out));
    return plan_put(plan, &lookup, &values, combines[reduce]);
}
