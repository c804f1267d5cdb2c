/* Outputs whose shape depends on the data. Their operators have `dynamic = true` in the spec. */
#pragma once

#include "plan/plan.h"

typedef struct DynamicOutput {
    struct DynamicOutput *next;
    Tensor result; /* the plan's latest run set its shape */
} DynamicOutput;

/* Declares `out`, one of the caller's tensors, in place of plan_output. The result has the shape
 * `largest`, except along `axis`, whose length is an int64 that earlier steps leave at `length`.
 * A pending `out` takes that largest shape. Any other is contiguous memory of any shape, and it is
 * a fault if the result does not fit, so declare every output before writing one. Later steps write
 * the result in row-major order from `out->place`. */
Status plan_dynamic_output(Plan *plan, Tensor *out, DType dtype, const Shape *largest, int axis,
                           Place length);
