/* Resizing, in which each element of the result is one of the input. */
#pragma once

#include "plans_resampling.h"

enum { RESIZED_AXES = 3 };

/* One for each resized axis. One that is not positive follows from the sizes. */
typedef struct Scales {
    double by_axis[RESIZED_AXES];
} Scales;

Scales read_scales(const ResizeArguments *args);

/* The shape of `self` with `sizes` for its last `axes` axes. */
Status read_resized_shape(const Tensor *self, int axes, IntArray sizes, Shape *shape);

/* The resized axes, numbered from 0. Those that shrink go first, and the last axis, which moves
 * single elements, goes where the tensor is smallest. */
void order_resized_axes(const Shape *from, const Shape *to, int *order);

/* Resizes the last `axes` axes, which follow a batch axis and a channel axis. */
Status plan_nearest(Plan *plan, const ResizeArguments *args);
