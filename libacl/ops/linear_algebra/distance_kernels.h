/* Distances in a p-norm, and their gradients, in float64. */
#pragma once

#include "engines/gemm/vector_kernels.h"

enum { DISTANCE_STRIP = 32, DISTANCE_BATCH = 128 };

/* From one point to `count` others, which is at most DISTANCE_BATCH. */
typedef struct Spokes {
    const Real *point, *others;
    const Real *distances, *grads;
    int64_t count, depth;
} Spokes;

typedef struct DistanceKernels {
    /* From `point` to each column of a matrix of `depth` rows, which are `stride` apart and
     * DISTANCE_STRIP long. */
    void (*distances)(const Real *point, const Real *columns, int64_t stride, int64_t depth,
                      double p, double out[DISTANCE_STRIP]);

    /* Adds to `out` each distance's derivative by the point, times its grad. */
    void (*add_gradients)(const Spokes *spokes, double p, Real *out);
} DistanceKernels;

#define DISTANCE_KERNELS() KERNELS(DistanceKernels, distance_kernels)
