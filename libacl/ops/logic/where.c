#include "ops/logic/where.h"

#include "engines/map/loop.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/logic/where_kernels.h"
#include "plan/arguments.h"
#include "plan/follow.h"
#include "plans_logic.h"
#include "tensor/overlap.h"
#include "tensor/view.h"

#include <string.h>

Status plan_where(Plan *plan, DType dtype, const Tensor *condition, const Tensor *yes,
                  const Tensor *no, Tensor *out) {
    Shape shape;
    TRY(broadcast_shape(&shape, TENSORS(condition, yes, no)));
    TRY(plan_output(plan, out, dtype, &shape));
    MapOperand operands[] = {{out, dtype, dtype},
                             {condition, condition->dtype, condition->dtype},
                             {yes, dtype, dtype},
                             {no, dtype, dtype}};
    MapFunction *function = WHERE_KERNELS()->by_size[__builtin_ctz((unsigned)dtype_size(dtype))];
    return plan_map_loop(plan, function, 0, operands, COUNT_OF(operands));
}

Status plan_s_where(Plan *plan, const SWhereArguments *args) {
    Tensor *out = args->out;
    /* torch_npu sends a Python number as a rank-0 tensor of the widest type, and only `out` shows
     * that it does not count as one. */
    DType dtype = result_dtype(TENSORS(args->self, args->other));
    bool narrows = out->dtype != DT_NONE && dtype_category(out->dtype) == dtype_category(dtype) &&
                   dtype_size(out->dtype) < dtype_size(dtype);
    return plan_where(plan, narrows ? out->dtype : dtype, args->condition, args->self, args->other,
                      out);
}

typedef struct MaskedStores {
    Tensor self;
    Place flags, value; /* contiguous bools, and one element */
} MaskedStores;

static Status run_masked_stores(const void *parameters, const Work *work) {
    const MaskedStores *job = parameters;
    const Tensor *self = &job->self;
    const uint8_t *flags = work_data(work, job->flags);
    const void *value = work_data(work, job->value);
    char *to = work_data(work, self->place);
    int64_t size = dtype_size(self->dtype), count = tensor_count(self);
    for (int64_t at = 0; at < count; at++) {
        if (flags[at] != 0) {
            int64_t offset = 0, rest = at;
            for (int axis = self->rank - 1; axis >= 0; axis--) {
                offset += rest % self->dims[axis] * self->strides[axis];
                rest /= self->dims[axis];
            }
            memcpy(to + offset * size, value, (size_t)size);
        }
    }
    return ACL_SUCCESS;
}

/* Where elements share an address, writing one back as it was could undo the filling of another. */
static Status plan_masked_stores(Plan *plan, const Tensor *self, const Tensor *mask,
                                 const Tensor *value) {
    Tensor expanded = view_expand(mask, &self->shape), flags, element;
    TRY(stage_input(plan, &expanded, DT_BOOL, &flags));
    TRY(stage_input(plan, value, self->dtype, &element));
    MaskedStores job = {*self, flags.place, element.place};
    return STEP(plan, run_masked_stores, job, 1, tensor_count(self), READS(&flags), READS(&element),
                UPDATES(self));
}

typedef struct Filling {
    Tensor self, mask;
} Filling;

/* Every element is stored, but only the chosen ones gain a value. */
static Status follow_filling(const void *parameters, const Work *work) {
    const Filling *job = parameters;
    const uint8_t *mask = work_data(work, job->mask.place);
    trail_move_view(&job->self, &job->self);
    Iterator iterator;
    iterator_init(&iterator, &job->self.shape, TENSORS(&job->self, &job->mask), ORDER_MEMORY);
    const int64_t *strides = iterator.strides[0];
    int64_t size = dtype_size(job->self.dtype), length = iterator.dims[0];
    Cursor cursor = {0};
    for (int64_t left = iterator.count; left > 0; left -= length) {
        const uint8_t *flags = mask + cursor.offsets[1];
        for (int64_t i = 0, first = 0; i < length; first = ++i) {
            if (flags[i * strides[1]] == 0) {
                continue;
            }
            while (strides[0] == size && i + 1 < length && flags[(i + 1) * strides[1]] != 0) {
                i++;
            }
            trail_write(place_after(job->self.place, cursor.offsets[0] + first * strides[0]),
                        (i + 1 - first) * size);
        }
        cursor_advance(&cursor, &iterator, length);
    }
    return ACL_SUCCESS;
}

Status plan_inplace_masked_fill_tensor(Plan *plan, const InplaceMaskedFillTensorArguments *args) {
    Tensor *self = args->self;
    const Tensor *mask = args->mask;
    Shape shape = self->shape;
    if (!shape_broadcast(&shape, &mask->shape) || !shape_equal(&shape, &self->shape)) {
        return INVALID("mask has the shape %s; it must broadcast to that of self, %s",
                       SHAPE_TEXT(&mask->shape), SHAPE_TEXT(&self->shape));
    }
    Tensor element;
    TRY(read_one_element(args->value, &element));
    TRY(require_fits(args->value, self->dtype));
    if (view_overlaps_itself(self)) {
        return plan_masked_stores(plan, self, mask, &element);
    }
    Step *since = plan->last;
    TRY(plan_where(plan, self->dtype, mask, &element, self, self));
    Filling job = {*self, *mask};
    return FOLLOWER(plan, since, follow_filling, job, READS(mask), NAMED(UPDATES(self)));
}

Status plan_single_masked_fill(Plan *plan, const SingleMaskedFillArguments *args) {
    Tensor element;
    TRY(read_one_element(args->value, &element));
    return plan_where(plan, args->x->dtype, args->mask, &element, args->x, args->y);
}
