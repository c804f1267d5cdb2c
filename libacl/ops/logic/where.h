/* Elementwise choice between two tensors. */
#pragma once

#include "ops/plan.h"

/* out = condition ? yes : no, broadcast, with the last two taken as `dtype`. They may be scalars,
 * or the same view as `out`. `condition` holds bool or uint8. */
Status plan_where(Plan *plan, DType dtype, const Tensor *condition, const Tensor *yes,
                  const Tensor *no, Tensor *out);

/* The one element of `value`, with rank 0. */
Status read_one_element(const Tensor *value, Tensor *element);

/* Refuses a scalar to fill with that is outside an integer type's range, as it would wrap. */
Status require_fits(const Tensor *value, DType dtype);
