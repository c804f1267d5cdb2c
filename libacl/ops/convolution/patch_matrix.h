/* One group's images as a matrix that exists nowhere in memory. It has a row for each channel and
 * tap, and a column for each image and position. */
#pragma once

#include "engines/gemm/microkernel.h"
#include "ops/convolution/window.h"

typedef struct PatchAxis {
    int64_t size, stride; /* of the images */
    int64_t positions, step, taps, dilation, before;
} PatchAxis;

typedef struct Patches {
    char *data;
    int64_t first_column;      /* the matrix leaves out those before */
    const Microkernel *kernel; /* that will read the packed blocks */
    DType dtype;
    bool has_quads; /* see quads.h */
    int64_t channels, channel_stride, taps;
    int rank;
    PatchAxis axes[SPATIAL_AXES + 1]; /* innermost first, and merged where they can be */
} Patches;
