#include "engines/attention/problem.h"

#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "tensor/view.h"

Problem empty_problem(double scale) {
    return (Problem){.shift = NO_HEADS,
                     .mask = NO_HEADS,
                     .query_rope = NO_HEADS,
                     .sinks = NO_HEADS,
                     .scale = (float)scale};
}

Status read_sinks(Plan *plan, const Tensor *given, int64_t heads, Heads *sinks) {
    if (given != NULL) {
        Tensor staged;
        TRY(require_shape(given, SHAPE(heads)));
        TRY(stage_input(plan, given, DT_F32, &staged));
        *sinks = (Heads){.place = staged.place, .dtype = DT_F32, .head = 1};
    }
    return ACL_SUCCESS;
}

Status stage_contiguous_rows(Plan *plan, const Tensor *tensor, Tensor *rows) {
    int last = tensor->rank - 1;
    *rows = *tensor;
    return tensor->dims[last] == 1 || tensor->strides[last] == 1
               ? ACL_SUCCESS
               : stage_input(plan, tensor, tensor->dtype, rows);
}

Status require_some_size(const Problem *problem) {
    if (problem->key_size == 0 && problem->value_size == 0) {
        return INVALID("key and value both have heads of size 0; give either a size of 1 or more");
    }
    return ACL_SUCCESS;
}

Tensor view_heads(const Problem *problem, const Tensor *tensor, int64_t heads) {
    const Layout *layout = problem->layout;
    Tensor split = *tensor;
    if (layout->rank == 3) {
        split.rank = 4;
        split.dims[3] = tensor->dims[2] / heads;
        split.dims[2] = heads;
        split.strides[3] = tensor->strides[2];
        split.strides[2] *= split.dims[3];
    }
    return view_permute(&split, (int[]){layout->batch, layout->head, layout->sequence, 3});
}

Heads heads_of(const Tensor *tensor) {
    if (tensor == NULL) {
        return NO_HEADS;
    }
    const int64_t *strides = tensor->strides;
    return (Heads){tensor->place, tensor->dtype, strides[0],
                   strides[1],    strides[2],    tensor->dims[3] == 1 ? 1 : strides[3]};
}

Heads broadcast_heads(const Tensor *tensor) {
    int64_t strides[4];
    for (int axis = 0; axis < 4; axis++) {
        strides[axis] = tensor->dims[axis] == 1 ? 0 : tensor->strides[axis];
    }
    return (Heads){tensor->place, tensor->dtype, strides[0], strides[1], strides[2], strides[3]};
}

Heads query_heads(const Problem *problem, const Tensor *tensor) {
    Heads heads = heads_of(tensor);
    if (problem->folded > 1) {
        heads.row = heads.head;
        heads.head *= problem->folded;
    }
    return heads;
}

Heads like_query(const Problem *problem, const Tensor *tensor) {
    Tensor view = view_heads(problem, tensor, problem->scores.dims[1]);
    return query_heads(problem, &view);
}

Heads like_key(const Problem *problem, const Tensor *tensor) {
    Tensor view = view_heads(problem, tensor, problem->key_heads);
    view.strides[0] = view.dims[0] == 1 ? 0 : view.strides[0];
    return heads_of(&view);
}

Shape shape_in_layout(const Problem *problem, int64_t heads, int64_t rows, int64_t size) {
    const Layout *layout = problem->layout;
    Shape shape = {layout->rank, {[3] = size}};
    shape.dims[layout->batch] = problem->batch;
    shape.dims[layout->sequence] = rows;
    shape.dims[layout->head] = layout->rank == 3 ? saturating_mul(heads, size) : heads;
    return shape;
}

Shape output_shape(const Problem *problem) {
    const int64_t *dims = problem->scores.dims;
    return shape_in_layout(problem, dims[1], dims[2], problem->value_size);
}

Shape statistics_shape(const Problem *problem) {
    Shape shape = problem->scores;
    shape.dims[3] = STATISTIC_COPIES;
    return shape;
}

/* Queries, weights and gradients are float32, and keys and values become that as they are packed.
 */
Status choose_tiles(Problem *problem) {
    TRY(choose_microkernel(DT_F32, DT_F32, DT_F32, &problem->kernel));
    problem->tile_queries = microkernel_strip_rows(problem->kernel);
    return ACL_SUCCESS;
}
