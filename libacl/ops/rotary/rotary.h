/* Rotary position embedding, for other plans. */
#pragma once

#include "ops/rotary/kernels.h"
#include "plan/plan.h"

/* out = x * cos + turned(x) * sin along the last axis. The tables broadcast over the other axes. If
 * they are narrower than x, its other columns are kept. `out` may be x itself, except with
 * PAIR_NEIGHBOURS_TO_HALVES. */
Status plan_rope(Plan *plan, const Tensor *x, const Tensor *cos, const Tensor *sin, Pairing pairing,
                 Tensor *out);

/* The same for x of the shape [tokens, heads * head_size], and tables of [tokens, 1, width]. */
Status plan_rope_of_heads(Plan *plan, const Tensor *x, int64_t head_size, const Tensor *cos,
                          const Tensor *sin, Pairing pairing, Tensor *out);
