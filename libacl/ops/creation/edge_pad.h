/* Borders that are made of a tensor's own elements. */
#pragma once

#include "plan/plan.h"

typedef enum EdgeMode { EDGE_REFLECT, EDGE_REPLICATE } EdgeMode;

/* Pads the last `axes` axes, which follow a channel axis and perhaps a batch axis. */
Status plan_edge_pad(Plan *plan, EdgeMode mode, int axes, const Tensor *self, IntArray padding,
                     Tensor *out);

Status plan_edge_pad_backward(Plan *plan, EdgeMode mode, int axes, const Tensor *grad,
                              const Tensor *self, IntArray padding, Tensor *grad_input);
