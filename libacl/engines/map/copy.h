/* The copy engine. */
#pragma once

#include "plan/plan.h"

/* to = from, broadcast and cast as needed. `from` may be a scalar. A pending `to` takes the shape
 * of `from`. The two are the same view, which costs nothing, or share no memory. */
Status plan_copy(Plan *plan, const Tensor *from, Tensor *to);
