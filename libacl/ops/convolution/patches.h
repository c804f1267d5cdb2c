/* One group's images as a matrix that exists nowhere in memory. It has a row for each channel and
 * tap, and a column for each image and position. */
#pragma once

#include "engines/gemm/gemm.h"
#include "ops/convolution/window.h"
#include "tensor/tensor.h"

typedef struct PatchAxis {
    int64_t size, stride; /* of the images */
    int64_t positions, step, taps, dilation, before;
} PatchAxis;

typedef struct Patches {
    char *data;
    int64_t first_column;      /* the matrix leaves out those before */
    const Microkernel *kernel; /* that will read the packed blocks */
    DType dtype;
    int64_t channel_stride, taps;
    int rank;
    PatchAxis axes[SPATIAL_AXES + 1]; /* innermost first, and merged where they can be */
} Patches;

/* `filter` lends its taps, and `y` its positions. */
Patches patches_of(const Tensor *images, const Window *window, const Tensor *filter,
                   const Tensor *y);

/* With a window of one element. */
Patches patches_of_elements(const Tensor *images);

/* Whether two strides describe the matrix. */
bool patches_are_plain(const Patches *patches);

/* Unless the patches are plain, the matrix points to them, and can only be read. */
Matrix patches_matrix(Patches *patches, const Microkernel *kernel, bool transposed);
