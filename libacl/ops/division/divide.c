#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plans_division.h"

enum { MODE_TRUE, MODE_TRUNC, MODE_FLOOR };

static Status check_divisor(const Tensor *other, DType dtype) {
    if (other->state == TENSOR_SCALAR && scalar_equals(other, 0) &&
        dtype_category(dtype) <= CATEGORY_INT) {
        return INVALID("other is 0, and the division is of %s; use another divisor, or floats",
                       dtype_name(dtype));
    }
    return ACL_SUCCESS;
}

Status plan_floor_divide(Plan *plan, const FloorDivideArguments *args) {
    TRY(check_divisor(args->other, result_dtype(TENSORS(args->self, args->other))));
    return MAP(plan, div_floor, args->out, args->self, args->other);
}

static Status plan_trunc_divide(Plan *plan, const Tensor *self, const Tensor *other, Tensor *out) {
    DType dtype = result_dtype(TENSORS(self, other));
    TRY(check_divisor(other, dtype));
    if (dtype_category(dtype) <= CATEGORY_INT) {
        return MAP(plan, div_integers, out, self, other);
    }
    if (!dtype_is_half(dtype) || tensor_count(other) == 1) {
        return MAP(plan, div_trunc, out, self, other);
    }
    /* Between half tensors, PyTorch rounds the quotient before it truncates. */
    Tensor quotient = TEMPORARY;
    TRY(MAP(plan, div, &quotient, self, other));
    return MAP(plan, trunc, out, &quotient);
}

Status plan_div_mod(Plan *plan, const DivModArguments *args) {
    switch (args->mode) {
    case MODE_TRUE:
        return MAP(plan, div, args->out, args->self, args->other);
    case MODE_TRUNC:
        return plan_trunc_divide(plan, args->self, args->other, args->out);
    case MODE_FLOOR:
        return plan_floor_divide(
            plan,
            &(FloorDivideArguments){.self = args->self, .other = args->other, .out = args->out});
    default:
        return INVALID("mode is %" PRId64 "; use 0 (no rounding), 1 (toward zero) or 2 (down)",
                       args->mode);
    }
}

/* For remainders, unlike quotients, PyTorch rounds a scalar to a half type first. */
static Status plan_rest(Plan *plan, const MapKernel *kernel, const Tensor *self,
                        const Tensor *other, Tensor *out) {
    DType dtype = result_dtype(TENSORS(self, other));
    TRY(check_divisor(other, dtype));
    Tensor operands[] = {*self, *other};
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        if (dtype_is_half(dtype) && operands[i].rank == 0) {
            TRY(stage_input(plan, &operands[i], dtype, &operands[i]));
        }
    }
    return plan_map(plan, kernel, dtype, out, TENSORS(&operands[0], &operands[1]));
}

Status plan_remainder_tensor_tensor(Plan *plan, const RemainderTensorTensorArguments *args) {
    return plan_rest(plan, MAP_KERNEL(rest_floor), args->self, args->other, args->out);
}

Status plan_fmod_tensor(Plan *plan, const FmodTensorArguments *args) {
    return plan_rest(plan, MAP_KERNEL(rest_trunc), args->self, args->other, args->out);
}
