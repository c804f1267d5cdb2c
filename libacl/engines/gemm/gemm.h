/* The matrix product, on one thread: c = alpha * a b + beta * addend. Callers share out rectangles
 * of c. An element's value does not depend on how c is cut. */
#pragma once

#include "engines/gemm/blocks.h"

/* The same result by way of c' = b' a'. Not for operands with pack functions, nor for a microkernel
 * that takes other types for a than for b. */
Product product_transposed(const Product *product);

/* Whether b is read where it lies, because a has very few rows. */
bool product_is_skinny(const Product *product);

/* A multiple of 64. It is enough for any product or rectangle that is no larger. */
int64_t gemm_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns, int64_t depth);

/* Less, for a product that is skinny. */
int64_t gemm_skinny_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                                  int64_t depth);

/* About how many columns share one pass over a, in a deep product. */
int64_t gemm_block_columns(void);

/* Computes one rectangle of c. `scratch` is this thread's own. */
void gemm_rectangle(const Product *product, Rectangle part, void *scratch);

static inline void gemm(const Product *product, void *scratch) {
    gemm_rectangle(product, (Rectangle){0, 0, product->rows, product->columns}, scratch);
}
