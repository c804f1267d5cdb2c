/* The values that a cache of int8 keeps. */
#pragma once

#include "plan/plan.h"

/* Each has one number, or as many as x's last axes, for some number of them. */
typedef struct CacheScale {
    const Tensor *scale, *offset; /* either may be null */
    bool divides;
} CacheScale;

/* For a cache of int8, which needs the scale, `kept` is x * scale + offset, rounded and clamped.
 * Any other takes neither, and `kept` is x. */
Status plan_cache_values(Plan *plan, const Tensor *x, CacheScale scale, const Tensor *cache,
                         Tensor *kept);
