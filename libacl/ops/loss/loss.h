/* What the losses share. */
#pragma once

#include "plan/plan.h"

enum { LOSS_NONE, LOSS_MEAN, LOSS_SUM };

static inline Status require_reduction(int64_t reduction) {
    return reduction >= LOSS_NONE && reduction <= LOSS_SUM
               ? ACL_SUCCESS
               : INVALID("reduction is %" PRId64
                         "; use 0 for none, 1 for the mean or 2 for the sum",
                         reduction);
}

/* Elements of tensors, which need not be aligned. */
typedef double __attribute__((aligned(1), may_alias)) Real;
typedef int64_t __attribute__((aligned(1), may_alias)) Label;
