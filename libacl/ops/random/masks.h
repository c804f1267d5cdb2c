/* The masks of dropout, for other plans. */
#pragma once

#include "plan/plan.h"

/* out = x * mask * scale, computed in float32 or wider. Each byte is 0 or 1. The mask
 * has any shape, and may be longer than x. */
Status plan_byte_mask(Plan *plan, const Tensor *x, const Tensor *mask, const Tensor *scale,
                      Tensor *out);

/* aclnnDropoutDoMask. */
Status plan_bit_mask(Plan *plan, const Tensor *x, const Tensor *mask, double drop_prob,
                     Tensor *out);

/* aclnnDropoutGenMask for `count` elements, with a seed that no earlier call had. */
Status plan_new_bit_mask(Plan *plan, int64_t count, double drop_prob, Tensor *mask);

/* Refuses an attribute that is no probability. */
Status require_keep_prob(double keep_prob, const char *name);
