/* What attention does to rows of keys, values and results outside its matrix products. */
#pragma once

#include "engines/attention/kernels.h"

typedef struct RowKernels {
    /* to = (from + offset) * scale. `from` has contiguous rows of int8, or of int32 that hold eight
     * int4. The others are float32 with a column stride of 0 or 1. `to` holds whole vectors. */
    void (*dequantize)(int64_t rows, const Matrix *from, const Matrix *scale, const Matrix *offset,
                       const FloatRows *to);

    /* to = the sum of `count` contiguous rows of floating point, each times its weight. */
    void (*blend)(int64_t count, const void *const *rows, const float *weights, DType dtype,
                  int64_t width, void *to, DType to_dtype);
} RowKernels;

#define ROW_KERNELS() KERNELS(RowKernels, attention_row_kernels)
