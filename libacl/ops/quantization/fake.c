/* Rounding to what integers could hold, for training. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_quantization.h"

static Status require_int32(int64_t given, const char *name) {
    return given == (int32_t)given
               ? ACL_SUCCESS
               : INVALID("%s is %" PRId64 "; use a value that fits in int32", name, given);
}

/* The scale and the zero point take `shape` to meet self. */
static Status plan_fake_quant(Plan *plan, const FakeQuantArguments *args, const Shape *shape,
                              bool is_enabled) {
    TRY(require_int32(args->quant_min, "quantMin"));
    TRY(require_int32(args->quant_max, "quantMax"));
    if (args->quant_min > args->quant_max) {
        return INVALID("quantMin is %" PRId64 "; use at most quantMax, %" PRId64, args->quant_min,
                       args->quant_max);
    }
    TRY(plan_output(plan, args->out, args->self->dtype, &args->self->shape));
    TRY(plan_output(plan, args->mask, DT_BOOL, &args->self->shape));
    if (!is_enabled) {
        TRY(plan_copy(plan, args->self, args->out));
        return plan_copy(plan, INTEGER(1), args->mask);
    }
    Tensor scale, zero;
    TRY(stage_reshaped(plan, args->scale, shape, &scale));
    TRY(stage_reshaped(plan, args->zero_point, shape, &zero));
    const Scalar none = scalar_of_real(0), low = scalar_of_integer(args->quant_min),
                 high = scalar_of_integer(args->quant_max);
    const bool is_integer = dtype_category(zero.dtype) == CATEGORY_INT;
    const Tensor *early = is_integer ? &none : &zero, *late = is_integer ? &zero : &none;
    TRY(MAP_AS(plan, fake_quantize, DT_F32, args->out, args->self, &scale, early, late, &low,
               &high));
    return MAP_AS(plan, fake_quantize_fits, DT_F32, args->mask, args->self, &scale, early, late,
                  &low, &high);
}

Status plan_fake_quant_per_tensor(Plan *plan, const FakeQuantArguments *args) {
    Tensor element;
    TRY(read_one_element(args->scale, &element));
    TRY(read_one_element(args->zero_point, &element));
    return plan_fake_quant(plan, args, SCALAR_SHAPE, args->fake_quant_enabled >= 1);
}

Status plan_fake_quant_per_channel(Plan *plan, const FakeQuantArguments *args) {
    TRY(require_rank(args->self, 1, MAX_RANK));
    int axis;
    TRY(read_axis(args->self, args->axis, "axis", &axis));
    Shape shape = args->self->shape;
    for (int other = 0; other < shape.rank; other++) {
        shape.dims[other] = other == axis ? shape.dims[other] : 1;
    }
    TRY(require_shape(args->scale, SHAPE(shape.dims[axis])));
    TRY(require_shape(args->zero_point, SHAPE(shape.dims[axis])));
    return plan_fake_quant(plan, args, &shape, true);
}
