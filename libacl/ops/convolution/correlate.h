/* The engine under every convolution. Its tensors are views of rank 6, in float32 or a half type,
 * or all in int64 but for a filter's gradient:
 *
 *     images     [group, image, channel, depth, height, width]
 *     a filter   [group, channel read, channel written, depth, height, width]
 *     a bias     [group, 1, channel, 1, 1, 1], or null
 */
#pragma once

#include "ops/convolution/window.h"
#include "plan/plan.h"

/* y = bias + the sum of x * filter over each window. */
Status plan_correlate(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                      const Tensor *bias, Tensor *y);

/* Its transpose: x = bias + each y * filter, added where plan_correlate would have read. */
Status plan_spread(Plan *plan, const Window *window, const Tensor *y, const Tensor *filter,
                   const Tensor *bias, Tensor *x);

/* The gradient of plan_correlate's filter, where `y` is that of its result. */
Status plan_filter_gradient(Plan *plan, const Window *window, const Tensor *x, const Tensor *y,
                            Tensor *filter);
