#include "engines/map/map.h"
#include "plans_math.h"

#include <math.h>

Status plan_logit(Plan *plan, const LogitArguments *args) {
    double lowest = args->eps < 0 ? -INFINITY : args->eps;
    return MAP(plan, logit, args->out, args->self, REAL(lowest), REAL(1 - lowest));
}

Status plan_logit_grad(Plan *plan, const LogitGradArguments *args) {
    double lowest = args->eps < 0 ? 0 : args->eps;
    return MAP(plan, logit_backward, args->grad_input, args->grad_output, args->self, REAL(lowest),
               REAL(1 - lowest), REAL(args->eps < 0 ? NAN : 0));
}
