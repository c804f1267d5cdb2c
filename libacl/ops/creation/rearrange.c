/* Reversed, rotated and repeated copies. */
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_creation.h"
#include "tensor/view.h"

Status plan_flip(Plan *plan, const FlipArguments *args) {
    const Tensor *self = args->self;
    unsigned axes = 0;
    TRY(read_axes(self, args->dims, "dims", &axes));
    TRY(plan_output(plan, args->out, self->dtype, &self->shape));
    Tensor flipped = *self;
    for (int axis = 0; axis < self->rank; axis++) {
        if (axes >> axis & 1 && self->dims[axis] > 1) {
            flipped = view_slice(&flipped, axis, self->dims[axis] - 1, self->dims[axis], -1);
        }
    }
    return plan_copy(plan, &flipped, args->out);
}

/* From 0 to below `length`. */
static int64_t wrapped(int64_t shift, int64_t length) {
    return length > 0 ? (shift % length + length) % length : 0;
}

/* Swaps the two parts of each axis from `axis` on that has a shift. */
// NOLINTNEXTLINE(misc-no-recursion): one level an axis
static Status plan_rotated(Plan *plan, Tensor from, Tensor to, const int64_t *shifts, int axis) {
    while (axis < from.rank && shifts[axis] == 0) {
        axis++;
    }
    if (axis == from.rank) {
        return plan_copy(plan, &from, &to);
    }
    int64_t shift = shifts[axis], rest = from.dims[axis] - shift;
    TRY(plan_rotated(plan, view_slice(&from, axis, rest, shift, 1),
                     view_slice(&to, axis, 0, shift, 1), shifts, axis + 1));
    return plan_rotated(plan, view_slice(&from, axis, 0, rest, 1),
                        view_slice(&to, axis, shift, rest, 1), shifts, axis + 1);
}

static Status plan_flat_roll(Plan *plan, const Tensor *self, int64_t shift, Tensor *out) {
    int64_t count = tensor_count(self), shifts[MAX_RANK] = {wrapped(shift, count)};
    Tensor flat, staged;
    TRY(stage_reshaped(plan, self, SHAPE(count), &flat));
    TRY(stage_output(plan, out, self->dtype, &staged));
    Tensor flat_out = staged;
    tensor_set_shape(&flat_out, SHAPE(count));
    TRY(plan_rotated(plan, flat, flat_out, shifts, 0));
    return plan_copy(plan, &staged, out);
}

Status plan_roll(Plan *plan, const RollArguments *args) {
    const Tensor *self = args->self;
    IntArray shifts = args->shifts;
    IntArray dims = args->dims;
    if (shifts.count != max_i64(dims.count, 1)) {
        return INVALID(
            "shifts is %s and dims is %s; give a shift for each axis, or one and no axis",
            DIMS_TEXT(shifts.values, shifts.count), DIMS_TEXT(dims.values, dims.count));
    }
    TRY(plan_output(plan, args->out, self->dtype, &self->shape));
    if (dims.count == 0) {
        return plan_flat_roll(plan, self, shifts.values[0], args->out);
    }
    int64_t totals[MAX_RANK] = {0};
    for (int64_t i = 0; i < dims.count; i++) {
        int axis = 0;
        TRY(read_axis(self, dims.values[i], "dims", &axis));
        int64_t length = self->rank > 0 ? self->dims[axis] : 1;
        totals[axis] = wrapped(totals[axis] + wrapped(shifts.values[i], length), length);
    }
    return plan_rotated(plan, *self, *args->out, totals, 0);
}

/* Fills a corner of `out`, and doubles it along each axis. One copy from a broadcast view would
 * need twice the axes that a tensor can have. */
static Status plan_tiles(Plan *plan, const Tensor *tile, const Tensor *out) {
    Tensor done = *out;
    for (int axis = 0; axis < out->rank; axis++) {
        done.dims[axis] = tile->dims[axis] > 1 ? tile->dims[axis] : out->dims[axis];
    }
    TRY(plan_copy(plan, tile, &done));
    for (int axis = out->rank - 1; axis >= 0; axis--) {
        while (done.dims[axis] < out->dims[axis]) {
            int64_t filled = done.dims[axis], more = min_i64(filled, out->dims[axis] - filled);
            done.dims[axis] += more;
            Tensor from = view_slice(&done, axis, 0, more, 1);
            Tensor to = view_slice(&done, axis, filled, more, 1);
            TRY(plan_copy(plan, &from, &to));
        }
    }
    return ACL_SUCCESS;
}

Status plan_repeat(Plan *plan, const RepeatArguments *args) {
    const Tensor *self = args->self;
    Shape shape;
    TRY(read_shape(args->repeats, self->dtype, "repeats", &shape));
    if (shape.rank < self->rank) {
        return INVALID("repeats is %s, but self has the shape %s; give a count for every axis",
                       SHAPE_TEXT(&shape), SHAPE_TEXT(&self->shape));
    }
    Tensor tile = *self;
    while (tile.rank < shape.rank) {
        tile = view_unsqueeze(&tile, 0);
    }
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = saturating_mul(shape.dims[axis], tile.dims[axis]);
    }
    TRY(plan_output(plan, args->out, self->dtype, &shape));
    return tensor_count(args->out) > 0 ? plan_tiles(plan, &tile, args->out) : ACL_SUCCESS;
}
