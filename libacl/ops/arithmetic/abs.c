#include "ops/arithmetic/abs.h"

#include "engines/map/map.h"
#include "plans_arithmetic.h"
#include "tensor/view.h"

Status plan_absolute(Plan *plan, const Tensor *self, Tensor *out) {
    if (dtype_category(self->dtype) != CATEGORY_COMPLEX) {
        return MAP(plan, abs, out, self);
    }
    Tensor real = view_complex_part(self, 0), imaginary = view_complex_part(self, 1);
    return MAP(plan, magnitude, out, &real, &imaginary);
}

Status plan_abs(Plan *plan, const AbsArguments *args) {
    return plan_absolute(plan, args->self, args->out);
}
