#pragma once

#include "plan/plan.h"

/* The softmax over several axes together. */
Status plan_softmax_axes(Plan *plan, const Tensor *self, IntArray dims, Tensor *out);
