/* The plan of a user's operator: stage the inputs, run the kernel, copy staged outputs back. */
#pragma once

#include "plan/operator.h"

/* The plan functions of every CustomOperator's `op` and `by_name`. */
Status plan_custom(Plan *plan, const Argument *arguments);
Status plan_custom_by_name(Plan *plan, const Argument *arguments);
