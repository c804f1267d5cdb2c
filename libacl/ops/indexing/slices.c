/* A vector of indices, each of which names a whole slice to write. */
#include "engines/map/map.h"
#include "engines/map/named.h"
#include "ops/indexing/lookup.h"
#include "plan/arguments.h"
#include "plans_indexing.h"
#include "tensor/view.h"

/* Makes `out` a copy of `self`, once the indices have passed. `source` may be a scalar. */
static Status begin_update(Plan *plan, const Tensor *self, int64_t dim, const Tensor *index,
                           const Tensor *source, Negatives negatives, Tensor *out, Lookup *lookup) {
    int axis = 0;
    TRY(read_axis(self, dim, "dim", &axis));
    TRY(require_rank(index, 0, 1));
    TRY(plan_output_like(plan, self, out));
    TRY(lookup_slices(plan, out, axis, index, negatives, lookup));
    if (source->state != TENSOR_SCALAR) {
        Tensor slices = view_at_least_1d(source);
        TRY(require_same_dtype(source, self));
        TRY(require_shape(&slices, &lookup->base.shape));
    }
    return plan_named_copy(plan, self, out);
}

Status plan_index_add(Plan *plan, const IndexAddArguments *args) {
    TRY(require_supported(args->mode, 0, "mode"));
    Lookup lookup;
    TRY(begin_update(plan, args->self, args->dim, args->index, args->source, NEGATIVES_FAULT,
                     args->out, &lookup));
    Tensor terms = *args->source;
    if (!scalar_equals(args->alpha, 1)) {
        terms = TEMPORARY;
        TRY(MAP_AS(plan, mul, args->self->dtype, &terms, args->source, args->alpha));
    }
    return plan_put(plan, &lookup, &terms, MAP_KERNEL(add));
}

Status plan_index_copy(Plan *plan, const IndexCopyArguments *args) {
    Lookup lookup;
    TRY(begin_update(plan, args->self, args->dim, args->index, args->source, NEGATIVES_FAULT,
                     args->out, &lookup));
    return plan_put(plan, &lookup, args->source, NULL);
}

Status plan_index_fill(Plan *plan, const IndexFillArguments *args) {
    Lookup lookup;
    TRY(begin_update(plan, args->self, args->dim, args->index, args->value,
                     NEGATIVES_COUNT_FROM_END, args->out, &lookup));
    return plan_put(plan, &lookup, args->value, NULL);
}

Status plan_index_fill_tensor(Plan *plan, const IndexFillTensorArguments *args) {
    Tensor positions;
    TRY(plan_constant(plan, &positions, DT_I64, SHAPE(args->index.count), args->index.values));
    positions.name = "index";
    return plan_index_fill(plan, &(IndexFillArguments){.self = args->self,
                                                       .dim = args->dim,
                                                       .index = &positions,
                                                       .value = args->value,
                                                       .out = args->out});
}

/* Divides each of `rows` by how often its position occurs among `length`. */
static Status divide_by_frequency(Plan *plan, const Tensor *positions, int64_t length,
                                  Tensor *rows) {
    Tensor counts, own = TEMPORARY, scaled = TEMPORARY_OF(rows->dtype);
    TRY(plan_temporary(plan, &counts, DT_I64, SHAPE(length)));
    TRY(plan_copy(plan, INTEGER(0), &counts));
    counts.rank = 0;
    Lookup lookup = {view_expand(&counts, SHAPE(rows->dims[0], 1)), *positions, 1, length};
    TRY(plan_put(plan, &lookup, INTEGER(1), MAP_KERNEL(add)));
    TRY(plan_pick(plan, &lookup, &own));
    TRY(MAP_AS(plan, div, dtype_promote(rows->dtype, DT_F32), &scaled, rows, &own));
    *rows = scaled;
    return ACL_SUCCESS;
}

Status plan_embedding_dense_backward(Plan *plan, const EmbeddingDenseBackwardArguments *args) {
    const Tensor *grad = args->grad;
    int64_t num_weights = args->num_weights;
    Tensor *out = args->out;
    TRY(require_rank(grad, 1, MAX_RANK));
    int64_t count = tensor_count(args->indices), width = grad->dims[grad->rank - 1];
    if (shape_product(&grad->shape, 0, grad->rank - 1) != count) {
        return INVALID("grad has the shape %s and indices has %s; give grad one row for each index",
                       SHAPE_TEXT(&grad->shape), SHAPE_TEXT(&args->indices->shape));
    }
    if (num_weights < 0) {
        return INVALID("numWeights is %" PRId64 "; give the table's number of rows", num_weights);
    }
    TRY(require_same_dtype(out, grad));
    TRY(plan_output(plan, out, grad->dtype, SHAPE(num_weights, width)));
    Tensor flat, rows;
    Lookup lookup;
    TRY(stage_reshaped(plan, args->indices, SHAPE(count), &flat));
    TRY(lookup_slices(plan, out, 0, &flat, NEGATIVES_FAULT, &lookup));
    TRY(stage_reshaped(plan, grad, SHAPE(count, width), &rows));
    if (args->scale_grad_by_freq) {
        TRY(divide_by_frequency(plan, &lookup.positions, num_weights, &rows));
    }
    TRY(plan_copy(plan, INTEGER(0), out));
    TRY(plan_put(plan, &lookup, &rows, MAP_KERNEL(add)));
    if (args->padding_idx < 0 || args->padding_idx >= num_weights) {
        return ACL_SUCCESS;
    }
    Tensor padding = view_select(out, 0, args->padding_idx);
    return plan_copy(plan, INTEGER(0), &padding);
}
