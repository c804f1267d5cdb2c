/* aclnnLinalgVectorNorm, for other plans. */
#pragma once

#include "plan/plan.h"

Status plan_vector_norm(Plan *plan, const Tensor *self, const Scalar *ord, IntArray dims,
                        bool keep_dims, DType dtype, Tensor *out);
