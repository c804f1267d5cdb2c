/* The inner loops of depthwise convolutions on sheets (lanes.h). */
#pragma once

#include "cpu/dispatch.h"

#include <stdint.h>

/* Along one axis, result `first + i * spacing`, for i below `count`, is the sum for t below `taps`
 * of weight `tap + t * period` times input `origin + i * step + t * dilation`. Only the inputs in
 * [begin, end) belong to the image. All are positions in sheets. */
typedef struct SweepAxis {
    int64_t first, spacing, count;
    int64_t tap, period, taps;
    int64_t origin, step, dilation;
    int64_t begin, end;
} SweepAxis;

typedef struct Sweep {
    SweepAxis down, across;
    float *input, *weights, *results;
    int64_t input_pitch, weight_pitch, result_pitch; /* positions in a row */
} Sweep;

typedef struct SweepKernels {
    /* Sets the results. Each row of the input must hold zeros where taps reach past the image. */
    void (*weigh)(const Sweep *sweep, const float *bias);

    /* Takes the results for their gradients, and adds those of the weights to the weights. */
    void (*add_gradient)(const Sweep *sweep);
} SweepKernels;

#define SWEEP_KERNELS() KERNELS(SweepKernels, sweep_kernels)
