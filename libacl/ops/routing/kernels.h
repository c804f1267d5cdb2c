/* What is done to one token's row on its way to an expert, or back. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct WeightedRow {
    const char *row;
    float weight;
    const char *later; /* a row that is soon needed, and is fetched meanwhile; or null */
} WeightedRow;

/* Rows are contiguous. Those without a type of their own have the table's. */
typedef struct TokenKernels {
    struct {
        /* sums += weight * row, or weight * row * factors if those are given. */
        void (*add)(char *sums_f32, const char *row, const char *factors, float weight,
                    int64_t width);

        /* to = start + the terms. `start` may be null, or be `to`. */
        void (*sum)(char *to, DType to_dtype, const char *start_f32, const WeightedRow *terms,
                    int count, int64_t width);

        float (*dot)(const char *left, const char *right, int64_t width);
    } of[DT_COUNT]; /* float32, float16 and bfloat16 */

    /* The largest of a row, or with `adds_second` the sum of its two largest. NaN if any is. */
    float (*top)(const char *row_f32, int64_t width, bool adds_second);
} TokenKernels;

#define ALL_TOKEN_KERNELS() KERNELS(TokenKernels, token_kernels)
#define TOKEN_KERNELS(dtype) (&ALL_TOKEN_KERNELS()->of[dtype])
