#include "engines/map/map.h"
#include "plans_math.h"

#include <math.h>

Status plan_logit(Plan *plan, const Tensor *self, double eps, Tensor *out) {
    double lowest = eps < 0 ? -INFINITY : eps;
    return MAP(plan, logit, out, self, REAL(lowest), REAL(1 - lowest));
}

Status plan_logit_grad(Plan *plan, const Tensor *self, const Tensor *grad_output, double eps,
                       Tensor *grad_input) {
    double lowest = eps < 0 ? 0 : eps;
    return MAP(plan, logit_backward, grad_input, grad_output, self, REAL(lowest), REAL(1 - lowest),
               REAL(eps < 0 ? NAN : 0));
}
