/* Positions that come from a tensor, and so can be checked only when the work runs. */
#pragma once

#include "ops/plan.h"

typedef enum Negatives { NEGATIVES_FAULT, NEGATIVES_COUNT_FROM_END } Negatives;

/* `checked` is a contiguous int64 copy of `index`, whose values are from 0 to below `length`. Any
 * other value is a fault, raised before later steps write anything. */
Status plan_checked_indices(Plan *plan, const Tensor *index, int64_t length, Negatives negatives,
                            Tensor *checked);
