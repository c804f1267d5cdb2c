/* Batches of matrix products, shared out between the threads. */
#pragma once

#include "engines/gemm/registry.h"
#include "plan/plan.h"

/* out = alpha * a b + beta * addend, in a's type. `a`, `b` and `out` are matrices in their last two
 * axes; the axes before, and all of the addend's, broadcast to those of `out`. The caller has
 * checked that, and declared `out`. The addend may be null, or the same view as `out`. */
Status plan_product(Plan *plan, const Tensor *a, const Tensor *b, const Tensor *addend,
                    const Scalar *alpha, const Scalar *beta, Tensor *out);

/* A matrix whose elements are (value + offset) * scale. */
typedef struct Weights {
    const Tensor *values;           /* int8 or int4 */
    const Tensor *scales, *offsets; /* [groups, columns]; the offsets may be null */
    int64_t group_rows;             /* a multiple of 32 */
} Weights;

/* out = a b + addend, for matrices. All but b's values are float32, float16 or bfloat16. The caller
 * has checked the shapes, and declared `out`. The addend may be null. */
Status plan_quantized_product(Plan *plan, const Tensor *a, const Weights *b, const Tensor *addend,
                              const Tensor *out);

/* How to cut each of `batch` results into rectangles, so that every thread has a few. */
typedef struct Partition {
    int64_t rows, columns; /* of a rectangle, except at the edges */
    int64_t down, across;  /* how many */
} Partition;

Partition partition_product(const Microkernel *kernel, int64_t batch, int64_t rows,
                            int64_t columns);

/* The time of a product, for plan_step. */
static inline int64_t product_cost(int64_t rows, int64_t columns, int64_t depth) {
    return saturating_mul(saturating_mul(rows / 2 + 4, columns), depth + 8);
}
