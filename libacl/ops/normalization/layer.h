#pragma once

#include "plan/plan.h"

Status plan_single_layer_norm(Plan *plan, const Tensor *x, const Tensor *gamma, const Tensor *beta,
                              int64_t norm_axis, int64_t params_axis, double epsilon, Tensor *y,
                              Tensor *mean, Tensor *variance);
