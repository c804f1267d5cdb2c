/* Tells the checker of an operator that only joins its inputs, so that what nothing wrote in one of
 * them stays unwritten in its part of the output. */
#pragma once

#include "plan/plan.h"

/* After the steps. The inputs lie in order along `axis` of `out`, the only output. Those that lack
 * that axis take one place each. */
Status plan_note_join(Plan *plan, const Tensor *out, int axis);

/* That axis, or -1. Plans keep it only under the checker. */
int plan_join_axis(const Plan *plan);
