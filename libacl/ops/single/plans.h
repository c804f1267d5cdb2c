/* Plans for the types in spec/single/ that take more than one call of another plan. */
#pragma once

#include "ops/layout/views.h"
#include "ops/linear_algebra/distance.h"
#include "ops/normalization/layer.h"
#include "ops/reduction/norm.h"
#include "ops/softmax/softmax.h"

/* `dst_type` is DT_NONE if it was not given. */
Status plan_single_cast(Plan *plan, const Tensor *x, DType dst_type, Tensor *y);

/* Only LpNormUpdateV2's has a known meaning. */
Status require_no_epsilon(double epsilon);

Status plan_single_div(Plan *plan, const Tensor *x1, const Tensor *x2, Tensor *y);

/* In these two, a base of -1 stands for e. */
Status plan_single_exp(Plan *plan, const Tensor *x, double base, double scale, double shift,
                       Tensor *y);
Status plan_single_log(Plan *plan, const Tensor *x, double base, double scale, double shift,
                       Tensor *y);

Status plan_single_muls(Plan *plan, const Tensor *x, double value, Tensor *y);

typedef Status Reducer(Plan *plan, const Tensor *x, IntArray axes, bool keep_dims, DType dtype,
                       Tensor *y);

Status plan_single_reduce(Plan *plan, Reducer *reducer, const Tensor *x, IntArray axes,
                          bool keep_dims, Tensor *y);

Status plan_single_fill(Plan *plan, IntArray dims, const Tensor *value, Tensor *y);
Status plan_single_fill_like(Plan *plan, const Tensor *x, int64_t value, Tensor *y);

/* `count` is -1 if it was not given. */
Status plan_single_concat(Plan *plan, TensorList x, int64_t axis, int64_t count, Tensor *y);

Status plan_single_gather(Plan *plan, const Tensor *x, const Tensor *indices, int64_t axis,
                          int64_t batch_dims, Tensor *y);
