/* Packs patches whose positions lie anywhere, if four rows of the matrix are neighbours in memory:
 * as taps along a row of the image are, or channels that come last. Each position gives a quad, and
 * the quads are transposed. */
#pragma once

#include "cpu/dispatch.h"
#include "ops/convolution/patch_matrix.h"

enum { MOST_QUAD_ROWS = 384, MOST_MASKED_TAPS = 128 };

/* The first `count` elements from `offset` go to rows from `row`. The first belongs to `tap`. */
typedef struct Quad {
    int32_t offset, row, tap, count;
} Quad;

typedef struct QuadJob {
    const Patches *patches;
    const Quad *quads;
    int64_t count;
    int64_t row_step, tap_step; /* from one element of a quad to the next */
    int64_t least, most;        /* of the quads' offsets */
    int64_t span;               /* the elements that may be read */
    int64_t column;             /* of the patches, for the panels' first */
} QuadJob;

typedef struct QuadKernels {
    void (*pack)(const QuadJob *job, const Panels *to); /* the panels hold whole vectors */
} QuadKernels;

#define QUAD_KERNELS() KERNELS(QuadKernels, quad_kernels)
