/* The loop in the search for a scale. */
#pragma once

#include "cpu/dispatch.h"
#include "plan/unaligned.h"

typedef struct CalibrationKernels {
    /* The sum of the squares of what x loses in a trip through int8. */
    double (*squared_error)(const LooseF32 *x, int64_t count, float scale, float offset);
} CalibrationKernels;

#define CALIBRATION_KERNELS() KERNELS(CalibrationKernels, calibration_kernels)
