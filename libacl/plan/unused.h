#pragma once

#include "plan/plan.h"

/* Declares an output that gets no result: empty if it is pending, and otherwise left alone. It may
 * be null. */
static inline Status plan_unused_output(Plan *plan, Tensor *out, DType dtype) {
    bool is_pending = out != NULL && out->state == TENSOR_PENDING;
    return is_pending ? plan_output(plan, out, dtype, SHAPE(0)) : ACL_SUCCESS;
}
