/* The inner loops of depthwise convolutions on one channel's plane. The lanes of a vector
 * are neighbours in a row. */
#pragma once

#include "ops/convolution/lanes.h"

enum { MOST_PLANE_TAPS = 7, LEAST_BAND_ROWS = 8 }; /* the first is along one axis */

/* Some rows of results, each of at least a vector. Rows are contiguous in both planes. */
typedef struct Band {
    Planes input, results; /* from the input's first row, and from the band's */
    Rectangle read;        /* of the input; it may reach outside */
    int64_t tap_rows, tap_columns;
    int64_t step;   /* on both axes: 1, or 2 with three rows of taps */
    float *weights; /* row after row, `direction` apart; tap_rows is 3, 5 or 7 */
    int64_t direction;
    float *scratch; /* takes `read`, and a vector more */
} Band;

typedef struct PlaneKernels {
    void (*weigh)(const Band *band, float bias);

    /* Takes the results for their gradients, and sets the weights to theirs. */
    void (*gradient)(const Band *band);
} PlaneKernels;

#define PLANE_KERNELS() KERNELS(PlaneKernels, plane_kernels)
