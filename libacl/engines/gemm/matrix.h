/* The operands of a matrix product, in memory and packed. Strides count elements; no pointer needs
 * any alignment. Packed blocks and sums are four-byte words, which are addressed as floats. */
#pragma once

#include "tensor/dtype.h"

/* A packed block, cut into panels of `width` columns: a multiple of GEMM_ALIGNMENT, or the width of
 * the microkernel's tile. Each row's last vector is filled up with zeros. */
typedef struct Panels {
    float *data;
    int64_t rows, columns, width;
    int least_exponent; /* noted in packing, for a microkernel that flushes subnormals */
    const struct Upcoming *upcoming; /* what a microkernel may fetch while it multiplies, or null */
} Panels;

#define PANELS(data, rows, columns, width) ((Panels){(data), (rows), (columns), (width), 0, NULL})

/* Words in the widest vector. */
enum { GEMM_ALIGNMENT = 16 };

static inline float *panels_at(const Panels *panels, int64_t row, int64_t column) {
    int64_t within = column % panels->width;
    return panels->data + (column - within) * panels->rows + row * panels->width + within;
}

/* Rows of a as a microkernel reads them, with strides in words. */
typedef struct Strip {
    const float *data;
    int64_t row, column;
} Strip;

/* Fills `to` with the float32 block whose first element is (row, column); see panels_at. */
typedef void PackFunction(const void *source, int64_t row, int64_t column, const Panels *to);

/* With any strides. Or, for an a or b that exists nowhere in memory, such as a convolution's
 * patches, a function that gets `data`. Or, for int8 or int4 weights that meet a floating-point a,
 * `data` is a Quantized. */
typedef struct Matrix {
    void *data;
    DType dtype;
    int64_t row_stride, column_stride;
    PackFunction *pack;
} Matrix;

typedef struct Rectangle {
    int64_t row, column, rows, columns;
} Rectangle;

static inline Matrix matrix_transposed(Matrix matrix) {
    return (Matrix){matrix.data, matrix.dtype, matrix.column_stride, matrix.row_stride, NULL};
}

static inline void *matrix_at(const Matrix *matrix, int64_t row, int64_t column) {
    return (char *)matrix->data +
           (row * matrix->row_stride + column * matrix->column_stride) * dtype_size(matrix->dtype);
}

static inline bool matrix_has_rows_of(const Matrix *matrix, DType dtype) {
    return matrix->pack == NULL && matrix->dtype == dtype && matrix->column_stride == 1;
}

/* to = alpha * product + beta * addend. The addend may be `to` itself, or null. */
typedef struct GemmResult {
    float *to;
    const float *addend;
    int64_t to_row, addend_row;
    float alpha, beta;
    DType half; /* float16 or bfloat16 if `to` is of that type, for a microkernel that `narrows` */
} GemmResult;

/* Of an element of `to`. */
static inline int64_t gemm_result_size(const GemmResult *result) {
    return result->half == DT_F16 || result->half == DT_BF16 ? 2 : 4;
}

/* to += alpha * product */
static inline GemmResult gemm_result_adding(float *to, int64_t to_row, float alpha) {
    return (GemmResult){
        .to = to, .addend = to, .to_row = to_row, .addend_row = to_row, .alpha = alpha, .beta = 1};
}

static inline GemmResult gemm_result_from(const GemmResult *result, int64_t row, int64_t column) {
    GemmResult own = *result;
    own.to = (float *)((char *)own.to + (row * own.to_row + column) * gemm_result_size(result));
    own.addend = own.addend != NULL ? own.addend + row * own.addend_row + column : NULL;
    return own;
}

/* A number for each group of rows in each column, as float32, float16 or bfloat16. */
typedef struct GroupValues {
    const void *data;
    DType dtype;
    int64_t group_stride, column_stride;
} GroupValues;

/* A matrix whose elements are (value + offset) * scale. */
typedef struct Quantized {
    const int8_t *values;
    DType dtype;                       /* DT_I8, or DT_I4 with the even value in the low bits */
    int64_t row_stride, column_stride; /* in values */
    int64_t group_rows;                /* a multiple of QUANTIZED_RUN */
    GroupValues scales, offsets;
    bool has_offsets;
    bool rounds; /* the sum and the product are each rounded to float16 */
} Quantized;

enum { QUANTIZED_RUN = 32 };
