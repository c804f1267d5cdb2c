/* The types that change a tensor's format. Their operands may be blocked. */
#pragma once

#include "plan/plan.h"

Status plan_single_identity(Plan *plan, const Tensor *x, Tensor *y);

/* The operands already have the formats that the attributes name. */
Status plan_single_trans_data(Plan *plan, const Tensor *x, int64_t groups, Tensor *y);
