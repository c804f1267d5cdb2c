#include "ops/map.h"
#include "plans_arithmetic.h"

Status plan_abs(Plan *plan, const Tensor *self, Tensor *out) {
    if (dtype_category(self->dtype) != CATEGORY_COMPLEX) {
        return MAP(plan, abs, out, self);
    }
    Tensor real = *self;
    real.dtype = self->dtype == DT_C64 ? DT_F32 : DT_F64;
    for (int axis = 0; axis < real.rank; axis++) {
        real.strides[axis] *= 2;
    }
    Tensor imaginary = real;
    imaginary.place.offset += dtype_size(real.dtype);
    return MAP(plan, magnitude, out, &real, &imaginary);
}
