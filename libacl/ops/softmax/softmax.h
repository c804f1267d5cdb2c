/* aclnnSoftmax and aclnnLogSoftmax, for other plans. */
#pragma once

#include "plan/plan.h"

Status plan_softmax_along(Plan *plan, const Tensor *self, int64_t dim, Tensor *out);

Status plan_log_softmax_along(Plan *plan, const Tensor *self, int64_t dim, Tensor *out);

Status plan_softmax_backward_along(Plan *plan, const Tensor *grad, const Tensor *result,
                                   int64_t dim, Tensor *out);
