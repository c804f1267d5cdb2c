/* Formulas of two upright boxes, for many at once. Boxes are the columns of four float32 rows. */
#pragma once

#include "cpu/dispatch.h"

#include <stdbool.h>
#include <stdint.h>

/* What is taken off the IoU: the empty part of the hull, the distance of the centres, or that and
 * the difference in aspect. */
typedef enum Fit { FIT_IOU, FIT_IOF, FIT_HULL, FIT_DISTANCE, FIT_ASPECT } Fit;

typedef struct BoxFormula {
    Fit fit;
    bool is_centred;  /* a box is its centre and sides */
    float side_extra; /* for FIT_IOU and FIT_IOF */
    float means[4], stds[4];
    float largest_log, far_edges[2]; /* for decoding: of a side's change, and of x and y */
} BoxFormula;

typedef struct BoxColumns {
    int64_t count;
    int64_t pitch, b_pitch;   /* the elements between rows: of all but b, and of b */
    bool repeats_b;           /* its first column goes with every one of a */
    const void *a, *b, *each; /* `each` is one row: a gradient or strides */
    void *first, *second;     /* results; `second` may be null */
} BoxColumns;

typedef void BoxKernel(const BoxFormula *formula, const BoxColumns *columns);

typedef struct BoxKernels {
    BoxKernel *fit;      /* one row; the second is the difference in aspect */
    BoxKernel *fit_grad; /* the gradients of a and b */
    BoxKernel *encode, *decode, *encode_yolo;

    /* Whether any column has an IoU above `threshold` with `box`. Low corners come first. */
    bool (*any_overlaps)(const float *columns, int64_t pitch, int64_t count, const float box[4],
                         float threshold);
} BoxKernels;

#define BOX_KERNELS() KERNELS(BoxKernels, box_kernels)
