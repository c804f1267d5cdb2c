/* Resizing by a separable filter, and the gradients of every resize. */
#pragma once

#include "ops/resampling/bands.h"
#include "ops/resampling/nearest.h"

/* Resizes the last `axes` axes, which follow a batch axis and a channel axis. */
Status plan_interpolate(Plan *plan, Filter filter, int axes, const Tensor *self, IntArray sizes,
                        bool aligns_corners, const double *scales, Tensor *out);

/* `input_size` is the whole shape of what was resized to `sizes`. */
Status plan_interpolate_backward(Plan *plan, Filter filter, int axes, const Tensor *grad,
                                 IntArray sizes, IntArray input_size, bool aligns_corners,
                                 const double *scales, Tensor *grad_input);
