/* Unpooling, which moves elements to given positions in larger planes. */
#pragma once

#include "plan/plan.h"

/* A plane is the last `axes` axes, and `sizes` are theirs in the result. */
Status plan_unpool(Plan *plan, int axes, const Tensor *self, const Tensor *indices, IntArray sizes,
                   Tensor *out);
