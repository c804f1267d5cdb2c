/* aclnnScatter, for other plans. */
#pragma once

#include "plan/plan.h"

Status plan_scatter_along(Plan *plan, const Tensor *self, int64_t dim, const Tensor *index,
                          const Tensor *src, int64_t reduce, Tensor *out);
