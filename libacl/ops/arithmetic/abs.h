/* aclnnAbs, for other plans. */
#pragma once

#include "plan/plan.h"

Status plan_absolute(Plan *plan, const Tensor *self, Tensor *out);
