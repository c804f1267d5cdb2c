/* Between gemm.c and the loops around a floating-point microkernel that uses a matrix unit. */
#pragma once

#include "base/util.h"
#include "engines/gemm/gemm.h"

/* As few pieces of at most `limit` as will do, all about equal. */
static inline int64_t even_piece(int64_t length, int64_t limit, int64_t multiple) {
    return round_up(ceil_div(length, max_i64(ceil_div(length, limit), 1)), multiple);
}

/* As gemm_scratch_bytes and gemm_rectangle, for products that are not skinny. */
int64_t unit_gemm_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                                int64_t depth);
void unit_gemm_rectangle(const Product *product, Rectangle part, void *scratch);

/* In gemm.c. Writes finished sums to a block of c that has at most 1024 columns. */
void gemm_store_block(const Product *product, Rectangle block, const float *from, int64_t from_row);
