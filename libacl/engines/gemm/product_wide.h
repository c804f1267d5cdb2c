/* Matrix products of the types that a chip's matrix unit does not take. */
#pragma once

#include "plan/plan.h"

/* For operands that the microkernels do not take: contiguous, and all int64, float64 or
 * complex128. `out` = a b, with one batch axis, along which `a` or `b` may have one element. */
Status plan_wide_product(Plan *plan, const Tensor *a, const Tensor *b, const Tensor *out);
