/* aclnnLinspace, for other plans. */
#pragma once

#include "plan/plan.h"

Status plan_evenly_spaced(Plan *plan, const Scalar *start, const Scalar *end, int64_t steps,
                          Tensor *out);
