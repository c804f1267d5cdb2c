/* The matrix product, on one thread: c = alpha * a b + beta * addend, summed in float32. Callers
 * share out rectangles of c. An element's value does not depend on how c is cut. */
#pragma once

#include "engines/gemm/kernels.h"

/* Fills `to` with the block whose first element is (row, column); see panels_at. */
typedef void PackFunction(const void *source, int64_t row, int64_t column, const Panels *to);

/* float32, float16 or bfloat16, with any strides, in elements. Or, for an a or b that exists
 * nowhere in memory, such as a convolution's patches, a function that gets `data`. Or, for a b of
 * DT_I8 or DT_I4, `data` is a Quantized. */
typedef struct Matrix {
    void *data;
    DType dtype;
    int64_t row_stride, column_stride;
    PackFunction *pack;
} Matrix;

/* c is rows x columns. It is quickest as float32 with contiguous rows. The addend may be c itself,
 * or have null data; it is not read if beta is 0. */
typedef struct Product {
    int64_t rows, columns, depth;
    Matrix a, b, addend, c;
    float alpha, beta;
} Product;

typedef struct Rectangle {
    int64_t row, column, rows, columns;
} Rectangle;

static inline Matrix matrix_transposed(Matrix matrix) {
    return (Matrix){matrix.data, matrix.dtype, matrix.column_stride, matrix.row_stride, NULL};
}

/* The same result by way of c' = b' a'. Not for operands with pack functions. */
Product product_transposed(const Product *product);

/* Whether b is read where it lies, because a has very few rows. */
bool product_is_thin(const Product *product);

/* A multiple of 64. It is enough for any product or rectangle that is no larger. */
int64_t gemm_scratch_bytes(int64_t rows, int64_t columns, int64_t depth);

/* Less, for a product that is thin. */
int64_t gemm_thin_scratch_bytes(int64_t rows, int64_t columns, int64_t depth);

/* Computes one rectangle of c. `scratch` is this thread's own. */
void gemm_rectangle(const Product *product, Rectangle part, void *scratch);

static inline void gemm(const Product *product, void *scratch) {
    gemm_rectangle(product, (Rectangle){0, 0, product->rows, product->columns}, scratch);
}
