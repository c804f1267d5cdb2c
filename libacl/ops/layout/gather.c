/* Whole slices, picked along one axis. */
#include "ops/layout/gather.h"

#include "engines/indices/indices.h"
#include "engines/map/move.h"
#include "engines/map/named.h"
#include "plan/arguments.h"
#include "plans_layout.h"

#include <string.h>

/* to[outer][i][:] = from[outer][indices[i]][:]. An item is one (outer, i). */
typedef struct Gather {
    Place to, from, indices;
    int64_t outer, count, inner;
    int64_t outer_stride, axis_stride, inner_stride; /* of `from`, in bytes */
    int size;
    CopyTile *copy;
} Gather;

/* A constant `bytes` makes each memcpy one move. */
static inline __attribute__((always_inline)) void
gather_slices(const Gather *gather, const Work *work, int64_t bytes, bool is_dense) {
    const char *indices = work_data(work, gather->indices);
    const char *from = work_data(work, gather->from);
    char *to = work_data(work, gather->to);
    int64_t outer = work->begin / gather->count, at = work->begin % gather->count;
    for (int64_t item = work->begin; item < work->end; outer++, at = 0) {
        const char *table = from + outer * gather->outer_stride;
        int64_t end = min_i64(gather->count, at + work->end - item);
#pragma GCC unroll 4
        for (; at < end; at++, item++) {
            int64_t index;
            memcpy(&index, indices + at * sizeof index, sizeof index);
            const char *slice = table + index * gather->axis_stride;
            if (is_dense) {
                memcpy(to + item * bytes, slice, (size_t)bytes);
            } else {
                gather->copy(1, gather->inner, to + item * bytes, 0, gather->size, slice, 0,
                             gather->inner_stride);
            }
        }
    }
}

static Status run_gather(const void *parameters, const Work *work) {
    const Gather gather = *(const Gather *)parameters;
    int64_t bytes = gather.inner * gather.size;
    if (gather.inner_stride != gather.size) {
        gather_slices(&gather, work, bytes, false);
    } else if (bytes == 1) {
        gather_slices(&gather, work, 1, true);
    } else if (bytes == 2) {
        gather_slices(&gather, work, 2, true);
    } else if (bytes == 4) {
        gather_slices(&gather, work, 4, true);
    } else if (bytes == 8) {
        gather_slices(&gather, work, 8, true);
    } else if (bytes == 16) {
        gather_slices(&gather, work, 16, true);
    } else {
        gather_slices(&gather, work, bytes, true);
    }
    return ACL_SUCCESS;
}

static Status follow_gather(const void *parameters, const Work *work) {
    const Gather *gather = parameters;
    const char *indices = work_data(work, gather->indices);
    int64_t run = gather->inner_stride == gather->size ? gather->inner : 1;
    Place to = gather->to;
    for (int64_t item = 0; item < gather->outer * gather->count; item++) {
        int64_t index;
        memcpy(&index, indices + item % gather->count * sizeof index, sizeof index);
        int64_t slice = item / gather->count * gather->outer_stride + index * gather->axis_stride;
        for (int64_t i = 0; i < gather->inner; i += run) {
            trail_move(to, place_after(gather->from, slice + i * gather->inner_stride),
                       run * gather->size);
            to.offset += run * gather->size;
        }
    }
    return ACL_SUCCESS;
}

static Status gathered_shape(const Tensor *self, int axis, const Tensor *index, Shape *shape) {
    int kept = self->rank > 0 ? self->rank - 1 : 0;
    if (kept + index->rank > MAX_RANK) {
        return INVALID_ARGUMENT(
            self->name, "and %s give a result of %d dimensions; flatten %s, to have at most %d",
            index->name, kept + index->rank, index->name, MAX_RANK);
    }
    *shape = (Shape){.rank = kept + index->rank};
    for (int i = 0; i < shape->rank; i++) {
        shape->dims[i] = i < axis                 ? self->dims[i]
                         : i < axis + index->rank ? index->dims[i - axis]
                                                  : self->dims[i - index->rank + 1];
    }
    return dims_validate(shape->dims, (uint64_t)shape->rank, dtype_size(self->dtype), "the result");
}

static Status plan_gather_slices(Plan *plan, const Tensor *self, int64_t dim, const Tensor *index,
                                 Negatives negatives, Tensor *out) {
    int axis = 0;
    Shape shape;
    TRY(read_axis(self, dim, "dim", &axis));
    TRY(gathered_shape(self, axis, index, &shape));
    TRY(plan_output(plan, out, self->dtype, &shape));

    int64_t outer = shape_product(&self->shape, 0, axis);
    int64_t length = self->rank > 0 ? self->dims[axis] : 1;
    int64_t inner = shape_product(&self->shape, axis + 1, self->rank);
    Tensor indices, from, to;
    TRY(plan_checked_indices(plan, index, length, negatives, &indices));
    TRY(stage_named_reshaped(plan, self, SHAPE(outer, length, inner), &from));
    TRY(stage_output(plan, out, self->dtype, &to));
    int size = dtype_size(self->dtype);
    Gather gather = {.to = to.place,
                     .from = from.place,
                     .indices = indices.place,
                     .outer = outer,
                     .count = tensor_count(index),
                     .inner = inner,
                     .outer_stride = from.strides[0] * size,
                     .axis_stride = from.strides[1] * size,
                     .inner_stride = inner > 1 ? from.strides[2] * size : size,
                     .size = size,
                     .copy = COPY_KERNELS()->tile[__builtin_ctz((unsigned)size)]};
    TRY(FOLLOWED_STEP(plan, run_gather, follow_gather, gather, outer * gather.count,
                      2 * inner * size + 24, NAMED(READS(&from)), READS(&indices),
                      NAMED(WRITES(&to))));
    return plan_copy(plan, &to, out);
}

Status plan_take_slices(Plan *plan, const Tensor *self, int64_t dim, const Tensor *index,
                        Tensor *out) {
    return plan_gather_slices(plan, self, dim, index, NEGATIVES_COUNT_FROM_END, out);
}

Status plan_gather_v2(Plan *plan, const GatherV2Arguments *args) {
    return plan_take_slices(plan, args->self, args->dim, args->index, args->out);
}

Status plan_gather_v3(Plan *plan, const GatherV3Arguments *args) {
    TRY(require_supported(args->batch_dims, 0, "batchDims"));
    TRY(require_supported(args->mode, 1, "mode"));
    return plan_gather_slices(plan, args->self, args->dim, args->index, NEGATIVES_FAULT, args->out);
}

Status plan_index_select(Plan *plan, const IndexSelectArguments *args) {
    const Tensor *self = args->self;
    const Tensor *index = args->index;
    TRY(require_rank(index, 0, 1));
    /* The result has self's rank. */
    Tensor positions = *index;
    if (self->rank == 0 && tensor_count(index) != 1) {
        return INVALID("index has the shape %s, but self is a scalar; give one index",
                       SHAPE_TEXT(&index->shape));
    }
    if (self->rank == 0 || index->rank == 0) {
        tensor_set_shape(&positions, self->rank == 0 ? SCALAR_SHAPE : SHAPE(1));
    }
    return plan_gather_slices(plan, self, args->dim, &positions, NEGATIVES_FAULT, args->out);
}

Status plan_embedding(Plan *plan, const EmbeddingArguments *args) {
    TRY(require_rank(args->weight, 2, 2));
    return plan_gather_slices(plan, args->weight, 0, args->indices, NEGATIVES_FAULT, args->out);
}
