/* Chooses between two runs by a run of bytes, and keeps the chosen element's bits. */
#pragma once

#include "engines/map/kernel.h"

typedef struct WhereKernels {
    /* out[i] = in[0][i] ? in[1][i] : in[2][i]. Indexed by log2 of the element size. */
    MapFunction *by_size[5];
} WhereKernels;

#define WHERE_KERNELS() KERNELS(WhereKernels, where_kernels)
