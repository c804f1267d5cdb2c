/* A floating-point product, and what its loops share. */
#pragma once

#include "base/util.h"
#include "engines/gemm/registry.h"

enum { MAX_BLOCK_COLUMNS = 1024 };

/* c is rows x columns. It is quickest with contiguous rows of the accumulator's type. The addend
 * may be c itself, or have null data; it is not read if beta is 0. */
typedef struct Product {
    const Microkernel *kernel; /* one that takes a's and b's types */
    int64_t rows, columns, depth;
    Matrix a, b, addend, c;
    float alpha, beta;
    bool is_always_packed; /* so that the order of a sum depends only on depth */
} Product;

/* As few pieces of at most `limit` as will do, all about equal. */
static inline int64_t even_piece(int64_t length, int64_t limit, int64_t multiple) {
    return round_up(ceil_div(length, max_i64(ceil_div(length, limit), 1)), multiple);
}

/* Writes finished sums to a block of c that has at most MAX_BLOCK_COLUMNS columns. */
void gemm_store_block(const Product *product, Rectangle block, const float *from, int64_t from_row);
