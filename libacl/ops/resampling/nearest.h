/* Resizing, in which each element of the result is one of the input. */
#pragma once

#include "plan/plan.h"

enum { RESIZED_AXES = 3 };

/* Whether a cell of the result is located by its start or by its centre. */
typedef enum NearestRule { NEAREST_FLOOR, NEAREST_CENTRE } NearestRule;

/* One for each resized axis. One that is left out or not positive follows from the sizes. */
#define SCALES(...) ((const double[RESIZED_AXES]){__VA_ARGS__})

/* The shape of `self` with `sizes` for its last `axes` axes. */
Status read_resized_shape(const Tensor *self, int axes, IntArray sizes, Shape *shape);

/* The resized axes, numbered from 0. Those that shrink go first, and the last axis, which moves
 * single elements, goes where the tensor is smallest. */
void order_resized_axes(const Shape *from, const Shape *to, int *order);

/* Resizes the last `axes` axes, which follow a batch axis and a channel axis. */
Status plan_nearest(Plan *plan, NearestRule rule, int axes, const Tensor *self, IntArray sizes,
                    const double *scales, Tensor *out);
