/* Between complex numbers and their coordinates. */
#include "engines/map/map.h"
#include "plans_math.h"
#include "tensor/view.h"

/* Declares `out`, whose coordinates are a and b, and gives its real and imaginary parts. */
static Status plan_parts(Plan *plan, const Tensor *a, const Tensor *b, Tensor *out,
                         Tensor parts[2]) {
    Shape shape;
    TRY(broadcast_shape(&shape, TENSORS(a, b)));
    DType part = result_dtype(TENSORS(a, b));
    TRY(plan_output(plan, out, part == DT_F16 ? DT_C32 : dtype_promote(part, DT_C64), &shape));
    parts[0] = view_complex_part(out, 0);
    parts[1] = view_complex_part(out, 1);
    return ACL_SUCCESS;
}

Status plan_complex(Plan *plan, const ComplexArguments *args) {
    Tensor parts[2];
    TRY(plan_parts(plan, args->real, args->imag, args->out, parts));
    TRY(plan_copy(plan, args->real, &parts[0]));
    return plan_copy(plan, args->imag, &parts[1]);
}

Status plan_polar(Plan *plan, const PolarArguments *args) {
    Tensor parts[2];
    TRY(plan_parts(plan, args->magnitude, args->angle, args->out, parts));
    TRY(MAP(plan, times_cos, &parts[0], args->magnitude, args->angle));
    return MAP(plan, times_sin, &parts[1], args->magnitude, args->angle);
}

Status plan_angle_v2(Plan *plan, const AngleV2Arguments *args) {
    const Tensor *self = args->self;
    if (dtype_category(self->dtype) != CATEGORY_COMPLEX) {
        return MAP(plan, real_angle, args->out, self);
    }
    Tensor real = view_complex_part(self, 0), imag = view_complex_part(self, 1);
    return MAP(plan, atan2, args->out, &imag, &real);
}
