/* Operators on lists, from the plan of one member. */
#pragma once

#include "plan/operator.h"

enum { FOREACH_MAX_ARGUMENTS = 12 };

/* Calls `plan_member` for each index of the lists, with that member in each list's place. The lists
 * must agree in length and shapes. Members that take one step each share one parallel loop, so the
 * work is shared out by elements. A tensor beside the lists holds one number for all members, or
 * one for each, and reaches `plan_member` with rank 0. */
Status plan_foreach(Plan *plan, const Parameter *parameters, const Argument *arguments, int count,
                    Status (*plan_member)(Plan *plan, const Argument *arguments));
