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

        /* Rounds row * smoothing to int8, with its largest magnitude as 127, and gives the value of
         * one step. The smoothing may be null. */
        float (*quantize)(int8_t *to, const char *row, const char *smoothing_f32, int64_t width);
    } of[DT_COUNT]; /* float32, float16 and bfloat16 */
} TokenKernels;

#define TOKEN_KERNELS(dtype) (&KERNELS(TokenKernels, token_kernels)->of[dtype])
