/* Other views of a tensor's elements. None moves data or checks its arguments. */
#pragma once

#include "tensor/tensor.h"

/* To a shape that the tensor broadcasts to. */
Tensor view_expand(const Tensor *tensor, const Shape *shape);

/* Each broadcast axis (stride 0) shrunk to one element. */
Tensor view_unexpand(const Tensor *tensor);

/* Axis i of the view is the tensor's axis order[i]. */
Tensor view_permute(const Tensor *tensor, const int *order);

Tensor view_transpose(const Tensor *tensor, int a, int b);

/* The other axes keep their order. */
Tensor view_move_axis(const Tensor *tensor, int from, int to);

/* `count` elements of an axis, from `start`, `step` apart. The step may be negative. */
Tensor view_slice(const Tensor *tensor, int axis, int64_t start, int64_t count, int64_t step);

/* One index of an axis, which is dropped. */
Tensor view_select(const Tensor *tensor, int axis, int64_t index);

/* With a new axis of one element. The tensor's rank is below MAX_RANK. */
Tensor view_unsqueeze(const Tensor *tensor, int axis);

/* The same elements, in row-major order, in a shape of the same count. False, with `view`
 * untouched, if no strides can give that; never for a contiguous tensor. */
bool view_reshape(const Tensor *tensor, const Shape *shape, Tensor *view);

/* The real (0) or imaginary (1) parts of a stored complex tensor. */
Tensor view_complex_part(const Tensor *tensor, int part);
