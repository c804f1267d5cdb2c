/* Checks that many plans share. Each message names the argument. */
#pragma once

#include "plan/plan.h"

/* An axis of `tensor`, counted from the end if negative. A rank-0 tensor has the one axis 0. */
Status read_axis(const Tensor *tensor, int64_t given, const char *name, int *axis);

/* One bit for each of several different axes. An empty list gives no bit. */
Status read_axes(const Tensor *tensor, IntArray given, const char *name, unsigned *mask);

/* Dimensions given as a list, for elements of `dtype`. */
Status read_shape(IntArray given, DType dtype, const char *name, Shape *shape);

/* The one element of `value`, with rank 0. */
Status read_one_element(const Tensor *value, Tensor *element);

/* Refuses a scalar that is outside an integer type's range, as it would wrap. */
Status require_fits(const Tensor *value, DType dtype);

/* `mask` has an entry for each output, and none that it asks for is null. A pending output that it
 * does not ask for becomes empty. */
Status check_output_mask(Plan *plan, BoolArray mask, int count, Tensor *const *outputs,
                         const char *const *names);

/* Refuses every value of an integer argument but the one that is implemented. */
Status require_supported(int64_t given, int64_t supported, const char *name);

Status require_rank(const Tensor *tensor, int lowest, int highest);

Status require_shape(const Tensor *tensor, const Shape *shape);

/* An output with no type yet passes. */
Status require_same_dtype(const Tensor *tensor, const Tensor *model);
