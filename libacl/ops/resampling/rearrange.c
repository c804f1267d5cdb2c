/* Unpooling and the shuffle of channels, as scatters and copies. */
#include "engines/map/stage.h"
#include "ops/indexing/elements.h"
#include "plan/arguments.h"
#include "plans_resampling.h"
#include "tensor/view.h"

static Status read_unpooled_shape(int axes, const Tensor *self, const Tensor *indices,
                                  IntArray sizes, Shape *shape) {
    TRY(require_rank(self, axes + 1, axes + 2));
    TRY(require_shape(indices, &self->shape));
    if (sizes.count != axes) {
        return INVALID("outputSize is %s; give it %d entries", DIMS_TEXT(sizes.values, sizes.count),
                       axes);
    }
    *shape = self->shape;
    for (int i = 0; i < axes; i++) {
        shape->dims[self->rank - axes + i] = sizes.values[i];
    }
    return dims_validate(shape->dims, (uint64_t)shape->rank, dtype_size(self->dtype), "outputSize");
}

/* With one row for each plane. Free for a contiguous tensor, and so also serves for outputs. */
static Status stage_planes(Plan *plan, int axes, const Tensor *tensor, Tensor *planes) {
    int split = tensor->rank - axes;
    return stage_reshaped(plan, tensor,
                          SHAPE(shape_product(&tensor->shape, 0, split),
                                shape_product(&tensor->shape, split, tensor->rank)),
                          planes);
}

static Status scatter_in_planes(Plan *plan, int axes, const Tensor *from, const Tensor *indices,
                                Tensor *out) {
    Tensor staged, source, positions, target;
    TRY(stage_output(plan, out, from->dtype, &staged));
    TRY(stage_planes(plan, axes, from, &source));
    TRY(stage_planes(plan, axes, indices, &positions));
    TRY(stage_planes(plan, axes, &staged, &target));
    Tensor zero = TEMPORARY_OF(from->dtype);
    TRY(plan_copy(plan, INTEGER(0), &zero));
    zero = view_expand(&zero, &target.shape);
    TRY(plan_scatter_along(plan, &zero, 1, &positions, &source, 0, &target));
    return plan_copy(plan, &staged, out);
}

Status plan_unpool(Plan *plan, const UnpoolArguments *args) {
    Shape shape;
    TRY(read_unpooled_shape(args->axes, args->self, args->indices, args->output_size, &shape));
    TRY(plan_output(plan, args->out, args->self->dtype, &shape));
    return scatter_in_planes(plan, args->axes, args->self, args->indices, args->out);
}

Status plan_channel_shuffle(Plan *plan, const ChannelShuffleArguments *args) {
    const Tensor *self = args->self;
    int64_t groups = args->groups;
    Tensor *out = args->out;
    TRY(require_rank(self, 3, MAX_RANK));
    int64_t images = self->dims[0], channels = self->dims[1];
    if (groups < 1 || channels % groups != 0) {
        return INVALID("groups is %" PRId64 "; use a positive divisor of self's %" PRId64
                       " channels",
                       groups, channels);
    }
    TRY(plan_output(plan, out, self->dtype, &self->shape));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    Tensor from, staged, to;
    int64_t area = shape_product(&self->shape, 2, self->rank);
    TRY(stage_reshaped(plan, self, SHAPE(images, groups, channels / groups, area), &from));
    from = view_transpose(&from, 1, 2);
    TRY(stage_output(plan, out, self->dtype, &staged));
    TRY(stage_reshaped(plan, &staged, &from.shape, &to));
    TRY(plan_copy(plan, &from, &to));
    return plan_copy(plan, &staged, out);
}
