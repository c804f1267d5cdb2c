/* aclnnGatherV2, for other plans. */
#pragma once

#include "plan/plan.h"

Status plan_take_slices(Plan *plan, const Tensor *self, int64_t dim, const Tensor *index,
                        Tensor *out);
