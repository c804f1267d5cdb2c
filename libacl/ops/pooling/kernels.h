/* Pooling of contiguous planes of three axes: depth, height and width. */
#pragma once

#include "base/util.h"
#include "cpu/dispatch.h"

enum { POOL_AXES = 3 };

typedef struct PoolAxis {
    int64_t in, out;
    int64_t kernel; /* 0 if adaptive: the windows then share the axis out evenly */
    int64_t stride, padding, dilation;
    int64_t surplus; /* how much wider the padding is after the axis than before it */
} PoolAxis;

typedef struct Pooling {
    int64_t planes;
    PoolAxis axes[POOL_AXES];
    bool counts_padding; /* in a mean's divisor */
    int64_t divisor;     /* 0 for the window's size */
} Pooling;

/* A window on one axis: its elements are from `first` to below `end`, a dilation apart. */
typedef struct Span {
    int64_t first, end;
    int64_t padded; /* its length with the padding */
} Span;

static inline Span pool_span(const PoolAxis *axis, int64_t index) {
    if (axis->kernel == 0) {
        int64_t first = index * axis->in / axis->out;
        int64_t end = ((index + 1) * axis->in - 1) / axis->out + 1;
        return (Span){first, end, end - first};
    }
    int64_t start = index * axis->stride - axis->padding, step = axis->dilation;
    int64_t limit = axis->in + axis->padding + axis->surplus;
    int64_t end = min_i64(start + (axis->kernel - 1) * step + 1, limit);
    int64_t first = start >= 0 ? start : step == 1 ? 0 : (start % step + step) % step;
    return (Span){first, min_i64(end, axis->in), end - start};
}

static inline int64_t pool_in_size(const Pooling *pooling) {
    return pooling->axes[0].in * pooling->axes[1].in * pooling->axes[2].in;
}

static inline int64_t pool_out_size(const Pooling *pooling) {
    return pooling->axes[0].out * pooling->axes[1].out * pooling->axes[2].out;
}

/* Whole tensors. An index is a position in its plane. */
typedef struct PoolData {
    const char *from;
    char *to;
    char *indices;        /* maxima only; null if they are not wanted */
    bool has_i32_indices; /* and otherwise int64 */
} PoolData;

/* Forward, an item is one row of the result. Backward, it is one plane. */
typedef void PoolFunction(const Pooling *pooling, const PoolData *data, int64_t item);

typedef enum PoolJob {
    POOL_MAX,
    POOL_MEAN,
    POOL_MAX_BACKWARD,
    POOL_MEAN_BACKWARD,
    POOL_JOBS,
} PoolJob;

typedef struct PoolKernels {
    PoolFunction *f32[POOL_JOBS], *f64[POOL_JOBS];
    PoolFunction *i64[POOL_JOBS]; /* forward only */
} PoolKernels;
