/* Describing and packing the matrix of patches (patch_matrix.h). */
#pragma once

#include "engines/gemm/gemm.h"
#include "ops/convolution/patch_matrix.h"
#include "tensor/tensor.h"

/* `filter` lends its taps, and `y` its positions. */
Patches patches_of(const Tensor *images, const Window *window, const Tensor *filter,
                   const Tensor *y);

/* With a window of one element. */
Patches patches_of_elements(const Tensor *images);

/* Whether two strides describe the matrix. */
bool patches_are_plain(const Patches *patches);

/* Unless the patches are plain, the matrix points to them, and can only be read. */
Matrix patches_matrix(Patches *patches, const Microkernel *kernel, bool transposed);
