/* The product of integers, on one thread. b's rows come in groups, and for each of those
 *
 *     sums = (a - a_zero) b + integer_bias           exactly, in int32
 *     part = sums * scales + (the sum of a's row) * offsets
 *
 * Then c = activation((the sum of the parts + early_bias) * row_scales + addend), in float32. An
 * int8 c is rounded to nearest and saturates. An int32 c is `sums` itself. */
#pragma once

#include "engines/gemm/integers.h"
#include "engines/map/kernel.h"

/* A matrix whose data is null is absent. */
typedef struct IntegerProduct {
    const Microkernel *kernel;
    int64_t depth;
    int64_t group_rows; /* a multiple of QUANTIZED_RUN, or at least the depth; never 0 */
    Matrix a;           /* int8, with contiguous rows */
    int8_t a_zero;
    Integers b;
    Matrix integer_bias;     /* [1, columns] of int32; only with one group */
    Matrix scales, offsets;  /* [groups, columns] of float32, float16 or bfloat16 */
    Matrix early_bias;       /* [1, columns] of those types */
    Matrix row_scales;       /* [rows, 1] of float32 */
    Matrix addend;           /* [rows, columns]; it may be c */
    MapFunction *activation; /* of float32; may be null */
    Matrix c;                /* with contiguous rows */
} IntegerProduct;

/* Enough for any product or rectangle that is no larger. */
int64_t integer_gemm_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                                   int64_t depth, bool has_groups);

/* Computes a rectangle of c whose first column is a multiple of GEMM_ALIGNMENT. */
void integer_gemm_rectangle(const IntegerProduct *product, Rectangle part, void *scratch);
