#include "engines/map/map.h"
#include "plans_math.h"

/* Null unless the exponent has a kernel of its own. */
static const MapKernel *fixed_power(const Scalar *exponent) {
    return scalar_equals(exponent, 1)      ? MAP_KERNEL(pow_1)
           : scalar_equals(exponent, 2)    ? MAP_KERNEL(pow_2)
           : scalar_equals(exponent, 3)    ? MAP_KERNEL(pow_3)
           : scalar_equals(exponent, 0.5)  ? MAP_KERNEL(pow_half)
           : scalar_equals(exponent, -0.5) ? MAP_KERNEL(pow_minus_half)
           : scalar_equals(exponent, -1)   ? MAP_KERNEL(pow_minus_1)
           : scalar_equals(exponent, -2)   ? MAP_KERNEL(pow_minus_2)
                                           : NULL;
}

Status plan_pow_tensor_scalar(Plan *plan, const PowTensorScalarArguments *args) {
    const Scalar *exponent = args->exponent;
    DType dtype = result_dtype(TENSORS(args->self, exponent));
    if (dtype_category(dtype) == CATEGORY_INT) {
        int64_t largest = INT64_MAX >> (64 - 8 * dtype_size(dtype) - (dtype == DT_U8));
        if (exponent->value.integer < 0 || exponent->value.integer > largest) {
            return INVALID("exponent is %" PRId64 ", but powers of %s take 0 to %" PRId64
                           "; give exponent as a floating-point number",
                           exponent->value.integer, dtype_name(dtype), largest);
        }
    }
    const MapKernel *kernel = fixed_power(exponent);
    return kernel != NULL ? plan_map(plan, kernel, dtype, args->out, TENSORS(args->self))
                          : MAP_AS(plan, pow, dtype, args->out, args->self, exponent);
}
