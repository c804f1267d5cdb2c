/* Attention's two products when there are few queries, as in decoding. Keys and values are read
 * once, where they lie and in their own type. Unlike a thin matrix product's, their rows are short.
 */
#pragma once

#include "engines/gemm/kernels.h"

/* `a` is rows x depth, and `b` is depth x columns. */
typedef struct FewProduct {
    int64_t rows, columns, depth;
    const float *a;
    const void *b;
    int64_t a_row, b_stride;
    GemmResult result;
} FewProduct;

typedef struct FewKernels {
    void (*by_rows)(const FewProduct *product);    /* b's rows are contiguous */
    void (*by_columns)(const FewProduct *product); /* b's columns are; results come in fours */
} FewKernels;

typedef struct FewKernelTable {
    FewKernels by_dtype[DT_COUNT]; /* float32, float16 and bfloat16 */
} FewKernelTable;

#define FEW_KERNELS(dtype) (&KERNELS(FewKernelTable, attention_few_kernels)->by_dtype[dtype])
