#include "engines/map/map.h"
#include "plans_logic.h"

#include <float.h>
#include <math.h>

Status plan_nan_to_num(Plan *plan, const Tensor *self, double nan, double posinf, double neginf,
                       Tensor *out) {
    if (dtype_category(self->dtype) != CATEGORY_FLOAT) {
        TRY(plan_output(plan, out, self->dtype, &self->shape));
        return plan_copy(plan, self, out);
    }
    if (self->dtype == DT_F64) {
        posinf = isinf(posinf) ? copysign(DBL_MAX, posinf) : posinf;
        neginf = isinf(neginf) ? copysign(DBL_MAX, neginf) : neginf;
    }
    return MAP_AS(plan, nan_to_num, self->dtype, out, self, REAL(nan), REAL(posinf), REAL(neginf));
}
