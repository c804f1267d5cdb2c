/* For steps that want contiguous memory of one type. A tensor that is so already is used where it
 * lies, and any other goes through the workspace. */
#pragma once

#include "engines/map/copy.h"

/* `staged` has the values of `input`, which may be a scalar. */
Status stage_input(Plan *plan, const Tensor *input, DType dtype, Tensor *staged);

/* `staged` has the values of `input` in another shape, with whatever strides need no copy. */
Status stage_reshaped(Plan *plan, const Tensor *input, const Shape *shape, Tensor *staged);

/* `staged` is where to write the values of `out`, which plan_output has declared. After the steps
 * that do so, call plan_copy(plan, staged, out): it is free if the two are one. */
Status stage_output(Plan *plan, const Tensor *out, DType dtype, Tensor *staged);
