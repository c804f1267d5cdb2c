/* From a row of int32 sums to real numbers. Every array holds whole vectors. */
#pragma once

#include "cpu/dispatch.h"

/* A number for each column. */
typedef struct ColumnTerms {
    float *integers; /* int32 */
    float *scales, *offsets;
} ColumnTerms;

typedef struct DequantizeKernels {
    /* to = a + b, or a - b, for int32. */
    void (*add_integers)(int64_t count, float *to, const float *a, const float *b, bool subtracts);

    int32_t (*sum_bytes)(int64_t count, const int8_t *values);

    /* to = start + (sums + integers) * scales + row_sum * offsets. `to` may be `start`. */
    void (*scale)(int64_t count, float *to, const float *start, const float *sums,
                  const ColumnTerms *terms, float row_sum);

    /* values = values * factor + addend. */
    void (*scale_row)(int64_t count, float *values, float factor, const float *addend);

    /* To the nearest number that int8 holds. */
    void (*round_to_bytes)(int64_t count, float *values);
} DequantizeKernels;

#define DEQUANTIZE_KERNELS() KERNELS(DequantizeKernels, dequantize_kernels)
