/* A norm in two halves, for the single-operator types. In both, a p of 2^31 or more in size stands
 * for an infinity. */
#pragma once

#include "plan/plan.h"

/* y = the norm before its root is taken. */
Status plan_norm_fold(Plan *plan, const Tensor *x, double p, IntArray axes, bool keep_axes,
                      Tensor *y);

Status plan_norm_root(Plan *plan, const Tensor *x, double p, double epsilon, Tensor *y);
