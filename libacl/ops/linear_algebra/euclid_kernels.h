/* Euclidean distances in float32. What would leave its range on the way is done in float64. */
#pragma once

#include "cpu/dispatch.h"
#include "plan/unaligned.h"

enum { EUCLID_STRIP = 64 };

/* Each of `rows` contiguous points with each of `count` others. */
typedef struct EuclidBlock {
    const LooseF32 *points, *others;
    int64_t rows, count, depth;
} EuclidBlock;

typedef struct EuclidKernels {
    /* The others are the columns of a matrix whose rows hold whole strips, and are `stride` apart.
     */
    void (*distances)(const EuclidBlock *block, int64_t stride, LooseF32 *out);

    /* The others are contiguous. `out` gets a row for each point. */
    void (*gradients)(const EuclidBlock *block, const LooseF32 *distances, const LooseF32 *grads,
                      LooseF64 *out);
} EuclidKernels;

#define EUCLID_KERNELS() KERNELS(EuclidKernels, euclid_kernels)
