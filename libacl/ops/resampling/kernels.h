/* Weighted sums of neighbours, on contiguous float32 or float64. Sizes count elements. */
#pragma once

#include "base/util.h"
#include "cpu/dispatch.h"

/* One result is a sum of `count` neighbours from `first`. `weights` is its place in a table. */
typedef struct __attribute__((packed, may_alias)) Band {
    int64_t first, count, weights;
} Band;

/* From [outer, in, inner] to [outer, out, inner], with a band for each of `out`. */
typedef struct BandPass {
    int64_t outer, in, out, inner;
    const Band *bands;
    const void *weights, *from;
    void *to;
} BandPass;

/* Where `inner` is 1, an item is this many of `outer`. Elsewhere it is `inner` results. */
enum { BAND_ROWS = 8 };

typedef enum GridMode { GRID_LINEAR, GRID_NEAREST, GRID_CUBIC } GridMode;
typedef enum GridPadding { GRID_ZEROS, GRID_BORDER, GRID_REFLECTION } GridPadding;

enum { GRID_AXES = 3, GRID_BLOCK_POINTS = 64, GRID_BLOCK_CHANNELS = 16 };

typedef struct GridSampling {
    GridMode mode;
    GridPadding padding;
    bool aligns_corners;
    int axes;
    int64_t sizes[GRID_AXES]; /* in the order of a point's coordinates: the last axis first */
    int64_t channels, area, points;
} GridSampling;

typedef struct GridData {
    const void *input, *grid, *grad;
    void *to;
} GridData;

/* An item is a block of one image's points, or of its channels for the input's gradient. */
typedef enum GridJob { GRID_SAMPLE, GRID_INPUT_GRADIENT, GRID_GRID_GRADIENT, GRID_JOBS } GridJob;
typedef void GridFunction(const GridSampling *sampling, const GridData *data, int64_t item);

typedef struct PointBlock {
    int64_t image, first, count;
} PointBlock;

static inline PointBlock point_block(const GridSampling *sampling, int64_t item) {
    int64_t blocks = ceil_div(sampling->points, GRID_BLOCK_POINTS);
    int64_t first = item % blocks * GRID_BLOCK_POINTS;
    return (PointBlock){item / blocks, first, min_i64(GRID_BLOCK_POINTS, sampling->points - first)};
}

typedef struct PlaneBlock {
    int64_t image, first, end;
} PlaneBlock;

static inline PlaneBlock plane_block(const GridSampling *sampling, int64_t item) {
    int64_t groups = ceil_div(sampling->channels, GRID_BLOCK_CHANNELS), image = item / groups;
    int64_t first = image * sampling->channels + item % groups * GRID_BLOCK_CHANNELS;
    return (PlaneBlock){image, first,
                        min_i64(first + GRID_BLOCK_CHANNELS, (image + 1) * sampling->channels)};
}

/* Faster forms of the first two jobs, for float32 where grid_fits_lanes. */
typedef struct GridLaneKernels {
    GridFunction *grid[GRID_GRID_GRADIENT];
} GridLaneKernels;

/* Up to this area, float32 holds every position. */
static inline bool grid_fits_lanes(const GridSampling *sampling) {
    return sampling->axes == 2 && sampling->mode != GRID_CUBIC && sampling->area <= 1 << 24;
}

typedef struct ResampleKernels {
    void (*bands)(const BandPass *pass, int64_t begin, int64_t end);
    /* Adds `count` adjacent elements to as many that are `step` apart. */
    void (*add_spaced)(void *to, int64_t step, const void *from, int64_t count);
    GridFunction *grid[GRID_JOBS];
} ResampleKernels;

#define RESAMPLE_KERNELS(dtype)                                 \
    ((dtype) == DT_F64 ? KERNELS(ResampleKernels, resample_f64) \
                       : KERNELS(ResampleKernels, resample_f32))

/* The cubic convolution filter's slope at a distance of 1. */
#define CUBIC_SHARP (-0.75)
#define CUBIC_SMOOTH (-0.5)

/* That filter, at a distance that is not negative. */
static inline double cubic_weight(double slope, double x) {
    if (x <= 1) {
        return (x - 1) * ((slope + 2) * x * x - x - 1);
    }
    return x < 2 ? slope * (x - 1) * (x - 2) * (x - 2) : 0;
}

static inline double cubic_derivative(double slope, double x) {
    return x <= 1 ? x * (3 * (slope + 2) * x - 2 * (slope + 3)) : slope * (x - 2) * (3 * x - 4);
}
