/* The compressed causal mask, which sparse modes 2 to 4 take whatever the sequences' lengths. */
#pragma once

#include "plan/plan.h"

/* [2048, 2048], after any axes of one element. */
bool has_compressed_shape(const Tensor *mask);

/* The mask of sparse mode 6 is [3072, 2048], and begins with this one. */
Status causal_part_of_prefix_mask(const Tensor *mask, Tensor *part);

/* Refuses another shape, and adds a step that faults unless the mask is true just above its
 * diagonal. The step reads only the rows that stand for the queries, counted from the first key and
 * from `diagonal`, and in them only the keys' columns: at most two bytes for each score of a head.
 */
Status plan_causal_mask_check(Plan *plan, const Tensor *mask, int64_t queries, int64_t keys,
                              int64_t diagonal);
