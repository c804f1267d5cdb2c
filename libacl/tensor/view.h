/* Other views of a tensor's elements. None moves data or checks its arguments. */
#pragma once

#include "tensor/tensor.h"

/* To a shape that the tensor broadcasts to. */
Tensor view_expand(const Tensor *tensor, const Shape *shape);

/* Each broadcast axis (stride 0) shrunk to one element. */
Tensor view_unexpand(const Tensor *tensor);
