#pragma once

#include "cpu/dispatch.h"

typedef struct ExpertKernels {
    /* Scales the values so that the largest is 127 in size, and rounds them. Gives what multiplies
     * them back, which is 0 for a row of zeros. */
    float (*quantize_row)(int64_t count, float *values);
} ExpertKernels;

#define EXPERT_KERNELS() KERNELS(ExpertKernels, expert_kernels)
