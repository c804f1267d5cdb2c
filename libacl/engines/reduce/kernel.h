/* Reduction kernels: they fold one axis of a rectangle of elements. All other axes, strides and
 * types are the business of engines/reduce/reduce.c, and engines/reduce/define.h makes a kernel. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

/* A row's elements are contiguous, and need no alignment. */
typedef struct ReduceTile {
    const char *data;
    int64_t rows, columns, row_stride; /* the stride counts bytes */
    int64_t first_position;            /* of the tile along the folded axis */

    /* One for each result, of the elements' type (float32 for halves). Like the results, they are
     * aligned and have room up to a whole number of cache lines. */
    const void *parameters;
} ReduceTile;

typedef void ReduceFunction(const ReduceTile *tile, void *results);

typedef struct ReduceForm {
    ReduceFunction *each_row, *each_column; /* null where there is no form for that type */
    DType accumulator;                      /* the results' type */
} ReduceForm;

typedef struct ReduceKernel {
    const struct ReduceKernel *combine; /* folds this kernel's partial results */
    ReduceForm by_dtype[DT_COUNT];
} ReduceKernel;

#define REDUCE_KERNEL(name) KERNELS(ReduceKernel, reduce_##name)
