/* The weights with which a filter resizes one axis. */
#pragma once

#include "plans_resampling.h"

typedef struct AxisResize {
    Filter filter;
    bool aligns_corners;
    bool is_backward; /* the weights are transposed, and take `out` elements to `in` */
    DType dtype;      /* of the weights: float32 or float64 */
    int64_t in, out;
    double scale; /* stands for out / in if it is positive */
} AxisResize;

bool resize_is_identity(const AxisResize *resize);

/* Fills a Band (ops/resampling/kernels.h) for each result, and their table of weights. */
Status plan_bands(Plan *plan, const AxisResize *resize, Place *bands, Place *weights);

/* Resizes a few contiguous rows with no table: making one would take longer than using it. */
bool resize_is_direct(const AxisResize *resize, int64_t rows);
Status plan_direct_rows(Plan *plan, const AxisResize *resize, int64_t rows, const Tensor *from,
                        const Tensor *to);
