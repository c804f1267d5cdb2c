#include "engines/map/copy.h"
#include "plans_layout.h"

Status plan_cast(Plan *plan, const Tensor *self, DType dtype, Tensor *out) {
    if (out->dtype != dtype && out->dtype != DT_NONE) {
        return INVALID("out has dtype %s but dtype is %s; make them the same",
                       dtype_name(out->dtype), dtype_name(dtype));
    }
    TRY(plan_output(plan, out, dtype, &self->shape));
    return plan_copy(plan, self, out);
}
