/* The element types that an operator's tensors may have together. */
#pragma once

#include "plan/operator.h"

/* Passes if the operator has no table, or one row fits. A tensor that is null or has no type yet
 * fits any row, and a list fits if every member does. */
Status check_combinations(const Operator *op, const Argument *arguments);
