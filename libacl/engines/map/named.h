/* Copies of operands in which the data choose the elements (plan/follow.h). The checker does not
 * take these for a use of the whole operand. */
#pragma once

#include "engines/map/stage.h"
#include "plan/follow.h"

/* stage_input and stage_reshaped, where every step that uses `staged` declares it NAMED. What
 * their followers list then counts for `input`. */
Status stage_named(Plan *plan, const Tensor *input, DType dtype, Tensor *staged);
Status stage_named_reshaped(Plan *plan, const Tensor *input, const Shape *shape, Tensor *staged);

/* plan_copy within one type: of a tensor that is then updated, or of a staged one back to its
 * place. Each element of `to` is written if its source was. */
Status plan_named_copy(Plan *plan, const Tensor *from, Tensor *to);
