#include "engines/map/copy.h"
#include "plan/arguments.h"
#include "plans_creation.h"
#include "tensor/view.h"

/* `kept` is what negative widths leave of `self`. */
static Status read_widths(const Tensor *self, IntArray pad, Tensor *kept, Shape *padded) {
    if (pad.count % 2 != 0 || pad.count / 2 > self->rank) {
        return INVALID("pad is %s, and self has the shape %s; give two widths for each of at most "
                       "%d axes",
                       DIMS_TEXT(pad.values, pad.count), SHAPE_TEXT(&self->shape), self->rank);
    }
    *kept = *self;
    *padded = self->shape;
    for (int64_t i = 0; i < pad.count; i++) {
        int axis = self->rank - 1 - (int)(i / 2);
        int64_t width = pad.values[i];
        if (width < -kept->dims[axis] || width > MAX_TENSOR_BYTES) {
            return INVALID("pad is %s, which %s axis %d of self, of the shape %s; use smaller "
                           "widths",
                           DIMS_TEXT(pad.values, pad.count),
                           width < 0 ? "crops more than all of" : "overflows", axis,
                           SHAPE_TEXT(&self->shape));
        }
        if (width < 0) {
            *kept = view_slice(kept, axis, i % 2 == 0 ? -width : 0, kept->dims[axis] + width, 1);
        }
        padded->dims[axis] += width;
    }
    return ACL_SUCCESS;
}

/* Peels the border off axis by axis, so that each element is written once. */
Status plan_constant_pad_nd(Plan *plan, const ConstantPadNdArguments *args) {
    const Tensor *self = args->self;
    Tensor kept;
    Shape padded;
    TRY(read_widths(self, args->pad, &kept, &padded));
    TRY(require_fits(args->value, self->dtype));
    TRY(plan_output(plan, args->out, self->dtype, &padded));
    Tensor inside = *args->out;
    for (int64_t i = args->pad.count - 1; i >= 0; i--) {
        int axis = self->rank - 1 - (int)(i / 2);
        int64_t width = max_i64(args->pad.values[i], 0), rest = inside.dims[axis] - width;
        bool is_before = i % 2 == 0;
        Tensor border = view_slice(&inside, axis, is_before ? 0 : rest, width, 1);
        TRY(plan_copy(plan, args->value, &border));
        inside = view_slice(&inside, axis, is_before ? width : 0, rest, 1);
    }
    return plan_copy(plan, &kept, &inside);
}

Status plan_single_pad(Plan *plan, const SinglePadArguments *args) {
    const Tensor *x = args->x;
    IntArray paddings = args->paddings;
    if (paddings.count != 2 * (int64_t)x->rank) {
        return INVALID_ARGUMENT("paddings", "is %s; give two for each axis of x, whose shape is %s",
                                DIMS_TEXT(paddings.values, paddings.count), SHAPE_TEXT(&x->shape));
    }
    int64_t from_last[2 * MAX_RANK] = {0};
    for (int64_t i = 0; i < paddings.count; i++) {
        from_last[i] = paddings.values[(paddings.count - 1 - i) ^ 1];
    }
    return plan_constant_pad_nd(plan, &(ConstantPadNdArguments){.self = x,
                                                                .pad = {from_last, paddings.count},
                                                                .value = INTEGER(0),
                                                                .out = args->y});
}
