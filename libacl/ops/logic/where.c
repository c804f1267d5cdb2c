#include "ops/logic/where.h"

#include "kernels/where.h"
#include "ops/arguments.h"
#include "ops/map.h"
#include "ops/map_loop.h"
#include "plans_logic.h"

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

Status plan_s_where(Plan *plan, const Tensor *condition, const Tensor *self, const Tensor *other,
                    Tensor *out) {
    /* torch_npu sends a Python number as a rank-0 tensor of the widest type, and only `out` shows
     * that it does not count as one. */
    DType dtype = result_dtype(TENSORS(self, other));
    bool narrows = out->dtype != DT_NONE && dtype_category(out->dtype) == dtype_category(dtype) &&
                   dtype_size(out->dtype) < dtype_size(dtype);
    return plan_where(plan, narrows ? out->dtype : dtype, condition, self, other, out);
}

Status plan_inplace_masked_fill_tensor(Plan *plan, Tensor *self, const Tensor *mask,
                                       const Tensor *value) {
    Shape shape = self->shape;
    if (!shape_broadcast(&shape, &mask->shape) || !shape_equal(&shape, &self->shape)) {
        return INVALID("mask has the shape %s; it must broadcast to that of self, %s",
                       SHAPE_TEXT(&mask->shape), SHAPE_TEXT(&self->shape));
    }
    Tensor element;
    TRY(read_one_element(value, &element));
    TRY(require_fits(value, self->dtype));
    return plan_where(plan, self->dtype, mask, &element, self, self);
}
