/* Pieces of images with channels as the lanes of vectors. Such a *sheet* has one vector of float32
 * for each position, row after row. It lies in a thread's scratch, so the loops that work on it
 * meet one layout and one type, whatever the caller's are. */
#pragma once

#include "cpu/dispatch.h"
#include "engines/gemm/matrix.h"

/* One image. Strides count elements. */
typedef struct Planes {
    char *data;
    DType dtype;
    int64_t channels, rows, columns;
    int64_t channel_stride, row_stride, column_stride;
} Planes;

/* A sheet holds `area` of as many channels from `channel` as there are, or fit. */
typedef void MoveSheet(const Planes *planes, int64_t channel, Rectangle area, float *sheet);

typedef struct LaneKernels {
    int64_t lanes;

    /* Positions outside the image get zeros, and spare lanes get zeros or another lane's values. */
    MoveSheet *load[DT_COUNT];
    MoveSheet *store[DT_COUNT]; /* the area must be inside */
} LaneKernels;

#define LANE_KERNELS() KERNELS(LaneKernels, lane_kernels)
