/* The classes that a loss is measured against. */
#pragma once

#include "plan/plan.h"

typedef struct Targets {
    Tensor classes; /* contiguous int64 */
    int64_t class_count, ignored;
    Place class_weights; /* float64 */
    int64_t weight_step; /* in bytes; 0 if all classes weigh the same */
    Tensor weights;      /* each target's, in float64 */
} Targets;

/* Checks the targets, before any later step writes a result, and finds their weights. */
Status plan_targets(Plan *plan, const Tensor *self, const Tensor *target, const Tensor *weight,
                    int64_t ignore_index, Targets *targets);
