/* Dropout with a byte for each element. */
#pragma once

#include "plan/plan.h"

/* out = x * mask * scale, computed in float32 or wider. Each byte is 0 or 1. The mask
 * has any shape, and may be longer than x. */
Status plan_byte_mask(Plan *plan, const Tensor *x, const Tensor *mask, const Tensor *scale,
                      Tensor *out);
