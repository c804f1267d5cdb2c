#include "engines/map/map.h"
#include "plans_logic.h"

#include <float.h>
#include <math.h>

Status plan_nan_to_num(Plan *plan, const NanToNumArguments *args) {
    const Tensor *self = args->self;
    double posinf = args->posinf;
    double neginf = args->neginf;
    if (dtype_category(self->dtype) != CATEGORY_FLOAT) {
        TRY(plan_output(plan, args->out, self->dtype, &self->shape));
        return plan_copy(plan, self, args->out);
    }
    if (self->dtype == DT_F64) {
        posinf = isinf(posinf) ? copysign(DBL_MAX, posinf) : posinf;
        neginf = isinf(neginf) ? copysign(DBL_MAX, neginf) : neginf;
    }
    return MAP_AS(plan, nan_to_num, self->dtype, args->out, self, REAL(args->nan), REAL(posinf),
                  REAL(neginf));
}
