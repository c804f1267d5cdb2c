/* Quantisation for other families. Reals are float32, float16 or bfloat16. Results are rounded to
 * the nearest, ties to even, and saturate; NaN gives 0. A `y` of int32 gets eight int4 in each
 * element, and a pending one with no type becomes int8. kernels.h has the loops themselves. */
#pragma once

#include "plan/plan.h"

/* For a step: out = row * smoothing / scale, where the scale, which is returned, makes the largest
 * magnitude 127. It is 0 for a row of zeros. The smoothing is float32, or null. */
float quantize_row(DType dtype, const void *row, const void *smoothing, int64_t width, int8_t *out);

/* The same for each row along x's last axis. `smoothing` is null or has a number for each column.
 * `scales` has x's shape without that axis. */
Status plan_quantize_rows(Plan *plan, const Tensor *x, const Tensor *smoothing, Tensor *y,
                          Tensor *scales);

/* Each tensor has one number, or one for each index of the axis. */
typedef struct Affine {
    const Tensor *scale, *offset; /* the offset may be null */
    bool divides;                 /* x / scale + offset, and not x * scale + offset */
} Affine;

/* `axis` is from 0, and is 0 for an x of rank 0. */
Status plan_quantize_affine(Plan *plan, const Tensor *x, Affine affine, int axis, Tensor *y);

/* The same, where the offset is added after rounding. */
Status plan_quantize_to_zero_point(Plan *plan, const Tensor *x, Affine affine, int axis, Tensor *y);
