/* What is done to one token's row on its way to an expert, or back. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

#include <stdint.h>

/* Rows are contiguous. Those without a type of their own have the table's. */
typedef struct TokenKernels {
    struct {
        /* sums += weight * row, or weight * row * factors if those are given. */
        void (*add)(char *sums_f32, const char *row, const char *factors, float weight,
                    int64_t width);

        /* to = factor * values. */
        void (*store)(char *to, const char *values_f32, float factor, int64_t width);

        float (*dot)(const char *left, const char *right, int64_t width);
    } of[DT_COUNT]; /* float32, float16 and bfloat16 */
} TokenKernels;

#define TOKEN_KERNELS(dtype) (&KERNELS(TokenKernels, token_kernels)->of[dtype])
