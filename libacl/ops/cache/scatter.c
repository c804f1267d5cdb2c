/* Updates of caches that are not paged. */
#include "engines/map/stage.h"
#include "ops/cache/quantize.h"
#include "ops/cache/slots.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_cache.h"
#include "tensor/view.h"

#include <string.h>

/* `updates` is `self`, but no longer along the first axis and `axis`. */
static Status require_window(const Tensor *self, const Tensor *updates, int axis) {
    bool fits = updates->rank == self->rank;
    for (int i = 0; fits && i < self->rank; i++) {
        fits = i == 0 || i == axis ? updates->dims[i] <= self->dims[i]
                                   : updates->dims[i] == self->dims[i];
    }
    return fits ? ACL_SUCCESS
                : INVALID("updates has the shape %s; give it that of %s, %s, or less along the "
                          "axes 0 and %d",
                          SHAPE_TEXT(&updates->shape), self->name, SHAPE_TEXT(&self->shape), axis);
}

static Status plan_windows(Plan *plan, const Tensor *self, const Tensor *indices,
                           const Tensor *updates, int64_t given_axis) {
    int axis = 0;
    TRY(require_rank(self, 2, MAX_RANK));
    TRY(read_axis(self, given_axis, "axis", &axis));
    if (axis == 0) {
        return INVALID("axis is %" PRId64 ", which is the batch; use a later one", given_axis);
    }
    TRY(require_window(self, updates, axis));
    int64_t count = updates->dims[0], tokens = updates->dims[axis];
    TRY(require_shape(indices, SHAPE(count)));
    Tensor starts = view_unsqueeze(indices, 1), slots;
    Runs runs = {.starts = &starts,
                 .tokens = tokens,
                 .run = tokens,
                 .length = self->dims[axis],
                 .is_per_sequence = true};
    TRY(plan_run_slots(plan, &runs, &slots));
    Tensor table = view_move_axis(self, axis, 1), values = view_move_axis(updates, axis, 1);
    return plan_put_slots(plan, &table, 2, &slots, &values);
}

Status plan_inplace_scatter_update(Plan *plan, const InplaceScatterUpdateArguments *args) {
    TRY(require_same_dtype(args->updates, args->self));
    return plan_windows(plan, args->self, args->indices, args->updates, args->axis);
}

Status plan_inplace_quant_scatter(Plan *plan, const InplaceQuantScatterArguments *args) {
    const Tensor *updates = args->updates;
    int channels = 0;
    TRY(require_supported(args->reduction, 1, "reduction"));
    if (args->round_mode != NULL && strcmp(args->round_mode, "rint") != 0) {
        return INVALID("roundMode is \"%.40s\"; for int8, use \"rint\"", args->round_mode);
    }
    TRY(require_rank(updates, 2, MAX_RANK));
    TRY(read_axis(updates, args->quant_axis, "quantAxis", &channels));
    if (channels != updates->rank - 1) {
        return INVALID("quantAxis is %" PRId64 "; use the last axis", args->quant_axis);
    }
    Tensor kept;
    TRY(plan_cache_values(plan, updates,
                          (Affine){args->quant_scales, args->quant_zero_points, true}, args->self,
                          &kept));
    return plan_windows(plan, args->self, args->indices, &kept, args->axis);
}

typedef struct MaskCheck {
    Place mask;
} MaskCheck;

static Status run_mask_check(const void *parameters, const Work *work) {
    const MaskCheck *job = parameters;
    const uint8_t *mask = work_data(work, job->mask);
    for (int64_t at = work->begin; at < work->end; at++) {
        if (mask[at] == 0) {
            return KERNEL_FAULT("mask holds 0 at position %" PRId64
                                ", which is not implemented; leave that tensor out of the list",
                                at);
        }
    }
    return ACL_SUCCESS;
}

Status plan_scatter_list(Plan *plan, const ScatterListArguments *args) {
    const Tensor *updates = args->updates;
    TensorList list = args->self;
    if (strcmp(args->reduce, "update") != 0) {
        return INVALID("reduce is \"%.40s\"; use \"update\"", args->reduce);
    }
    TRY(require_rank(updates, 2, MAX_RANK));
    if (args->axis >= 0 || args->axis <= -updates->rank) {
        return INVALID("axis is %" PRId64 "; count from the end, from -1 to %d", args->axis,
                       1 - updates->rank);
    }
    TRY(require_shape(args->indices, SHAPE(list.count)));
    if (updates->dims[0] != list.count) {
        return INVALID("updates has the shape %s; give it a slice for each of %" PRId64 " tensors",
                       SHAPE_TEXT(&updates->shape), list.count);
    }
    if (list.count == 0) {
        return ACL_SUCCESS;
    }
    int axis = updates->rank - 1 + (int)args->axis;
    Shape member = view_select(updates, 0, 0).shape;
    int64_t tokens = member.dims[axis];
    TRY(require_rank(&list.items[0], member.rank, member.rank));
    member.dims[axis] = max_i64(tokens, list.items[0].dims[axis]);
    Tensor starts = view_unsqueeze(args->indices, 1), mask, slots;
    Runs runs = {.starts = &starts, .tokens = tokens, .run = tokens, .length = member.dims[axis]};
    if (args->mask != NULL) {
        TRY(require_shape(args->mask, SHAPE(list.count)));
        TRY(stage_input(plan, args->mask, args->mask->dtype, &mask));
        const MaskCheck job = {mask.place};
        TRY(STEP(plan, run_mask_check, job, list.count, 1, CHECKS(&mask)));
    }
    TRY(plan_run_slots(plan, &runs, &slots));
    for (int64_t i = 0; i < list.count; i++) {
        TRY(require_shape(&list.items[i], &member));
        TRY(require_same_dtype(&list.items[i], updates));
        Tensor own = view_select(&slots, 0, i), slice = view_select(updates, 0, i);
        Tensor table = view_move_axis(&list.items[i], axis, 0);
        Tensor values = view_move_axis(&slice, axis, 0);
        TRY(plan_put_slots(plan, &table, 1, &own, &values));
    }
    return ACL_SUCCESS;
}

typedef struct Coordinates {
    Place indices, slots;
    Shape axes;
} Coordinates;

static Status run_coordinates(const void *parameters, const Work *work) {
    const Coordinates *job = parameters;
    const LooseI64 *indices = work_data(work, job->indices);
    LooseI64 *slots = work_data(work, job->slots);
    for (int64_t at = work->begin; at < work->end; at++) {
        int64_t slot = 0;
        for (int axis = 0; axis < job->axes.rank; axis++) {
            int64_t position = at * job->axes.rank + axis, length = job->axes.dims[axis];
            int64_t index = indices[position];
            if (index < NO_SLOT || index >= length) {
                return KERNEL_FAULT("indices holds %" PRId64 " at position %" PRId64
                                    "; use an index in [0, %" PRId64 "), or -1 for padding",
                                    index, position, length);
            }
            slot = slot == NO_SLOT || index == NO_SLOT ? NO_SLOT : slot * length + index;
        }
        slots[at] = slot;
    }
    return ACL_SUCCESS;
}

Status plan_scatter_nd_update(Plan *plan, const ScatterNdUpdateArguments *args) {
    const Tensor *self = args->self, *indices = args->indices;
    TRY(require_rank(indices, 1, MAX_RANK));
    TRY(require_same_dtype(args->updates, self));
    int64_t depth = indices->dims[indices->rank - 1];
    if (depth < 1 || depth > self->rank || indices->rank - 1 + self->rank - depth > MAX_RANK) {
        return INVALID("indices has the shape %s; make its last dimension from 1 to self's rank, "
                       "%d, so that updates has at most %d dimensions",
                       SHAPE_TEXT(&indices->shape), self->rank, MAX_RANK);
    }
    Shape tokens = indices->shape;
    tokens.rank--;
    Shape whole = tokens;
    for (int axis = (int)depth; axis < self->rank; axis++) {
        whole.dims[whole.rank++] = self->dims[axis];
    }
    TRY(require_shape(args->updates, &whole));
    Tensor staged, slots;
    TRY(stage_input(plan, indices, DT_I64, &staged));
    TRY(plan_temporary(plan, &slots, DT_I64, &tokens));
    Coordinates job = {staged.place, slots.place, self->shape};
    job.axes.rank = (int)depth;
    TRY(STEP(plan, run_coordinates, job, tensor_count(&slots), 16 * depth, CHECKS(&staged),
             WRITES(&slots)));
    return plan_put_slots(plan, self, (int)depth, &slots, args->updates);
}
