/* Copies to and from the blocked layouts of tensor/layout.h. */
#pragma once

#include "plan/plan.h"

/* to = from, which have one shape and type and share no memory. Either may be blocked. The padding
 * of a blocked `to` becomes zeros. */
Status plan_relayout(Plan *plan, const Tensor *from, Tensor *to);

/* `staged` is a strided tensor with the values of `blocked`, in the workspace. */
Status stage_unblocked(Plan *plan, const Tensor *blocked, Tensor *staged);
