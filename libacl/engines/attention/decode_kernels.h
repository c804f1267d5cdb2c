/* Attention's two products when there are few queries, as in decoding. Keys and values are read
 * once, where they lie and in their own type. Unlike a skinny matrix product's, their rows are
 * short.
 */
#pragma once

#include "engines/gemm/microkernel.h"

/* `a` is rows x depth, and `b` is depth x columns. */
typedef struct DecodeProduct {
    int64_t rows, columns, depth;
    const float *a;
    const void *b;
    int64_t a_row, b_stride;
    GemmResult result;
    int64_t ahead; /* with each line of b, the one so many bytes on is prefetched */
} DecodeProduct;

typedef struct DecodeKernels {
    void (*by_rows)(const DecodeProduct *product);    /* b's rows are contiguous */
    void (*by_columns)(const DecodeProduct *product); /* b's columns are; results come in fours */
} DecodeKernels;

typedef struct DecodeKernelTable {
    DecodeKernels by_dtype[DT_COUNT]; /* float32, float16 and bfloat16 */
} DecodeKernelTable;

#define DECODE_KERNELS(dtype) \
    (&KERNELS(DecodeKernelTable, attention_decode_kernels)->by_dtype[dtype])
