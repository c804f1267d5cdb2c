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

/* The gradient of a single row, with no table: making one would take longer than using it. */
bool resize_spreads_directly(const AxisResize *resize);
Status plan_direct_spread(Plan *plan, const AxisResize *resize, const Tensor *grad,
                          const Tensor *to);
