/* The values that a cache of int8 keeps. */
#pragma once

#include "ops/quantization/quantize.h"

/* A cache of int8 needs the scale, and `kept` is then x quantised. Scale and offset have one
 * number, or as many as x's last axis or last two. Any other cache takes neither, and keeps x. */
Status plan_cache_values(Plan *plan, const Tensor *x, Affine affine, const Tensor *cache,
                         Tensor *kept);
