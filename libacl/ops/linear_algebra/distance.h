#pragma once

#include "plan/plan.h"

/* CdistBackward, from inputs that are each broadcast to [..., rows of x1, rows of x2, columns]. The
 * result is summed over the batch axes that `y` lacks. */
Status plan_cdist_grad(Plan *plan, const Tensor *grad, const Tensor *x1, const Tensor *x2,
                       const Tensor *cdist, double p, Tensor *y);
