/* A costly function of one half-type number, on many elements: it is computed once for each of the
 * 65536 patterns, and then looked up. That gives the same bits. */
#pragma once

#include "engines/map/kernel.h"
#include "plan/plan.h"

bool is_worth_tabulating(const MapKernel *kernel, const Tensor *input, const Tensor *out);

/* A temporary whose element i has the bits i. */
Status plan_every_pattern(Plan *plan, DType dtype, Tensor *patterns);

/* Each element of `out` is the one of `table` whose index is the input's bits. */
Status plan_look_up(Plan *plan, const Tensor *table, const Tensor *input, const Tensor *out);
