#include "engines/attention/problem.h"

#include "tensor/view.h"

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

static Heads heads_of(const Tensor *tensor) {
    const int64_t *strides = tensor->strides;
    return (Heads){tensor->place, tensor->dtype, strides[0],
                   strides[1],    strides[2],    tensor->dims[3] == 1 ? 1 : strides[3]};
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
