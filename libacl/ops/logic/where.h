/* Elementwise choice between two tensors. */
#pragma once

#include "plan/plan.h"

/* out = condition ? yes : no, broadcast, with the last two taken as `dtype`. They may be scalars,
 * or the same view as `out`. `condition` holds bool or uint8. */
Status plan_where(Plan *plan, DType dtype, const Tensor *condition, const Tensor *yes,
                  const Tensor *no, Tensor *out);
