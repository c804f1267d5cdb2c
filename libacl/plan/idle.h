/* An operator whose outputs are all empty has nothing to compute, however long their other axes.
 * Its plan is still made, for the refusals, and then cut down to the steps that check data. */
#pragma once

#include "plan/plan.h"

/* The steps so far may find a fault, so they run even if the outputs are empty. */
Status plan_keep_checks(Plan *plan);

/* Drops the later steps, and their workspace. */
void plan_drop_idle_steps(Plan *plan);
