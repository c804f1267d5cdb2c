/* Fetching a block of an operand into the second-level cache, a little at a time. */
#pragma once

#include "base/util.h"
#include "engines/gemm/lines.h"
#include "engines/gemm/matrix.h"

/* What is left to fetch. A run is the block's part of a contiguous row or column. */
typedef struct Lookahead {
    uintptr_t run;
    int64_t runs, run_bytes, stride;
    int64_t done; /* bytes of the first run */
} Lookahead;

/* While a strip of a is multiplied: the next strip, a share of the next block of b, and where the
 * strip's results will be stored. */
typedef struct Upcoming {
    Lookahead a, b, c;
} Upcoming;

/* Empty if the block is, or if the matrix has no runs. */
static inline Lookahead lookahead_of(const Matrix *matrix, Rectangle block) {
    bool by_rows = matrix->column_stride == 1;
    if (matrix->pack != NULL || (!by_rows && matrix->row_stride != 1) || block.rows <= 0 ||
        block.columns <= 0) {
        return (Lookahead){0};
    }
    int64_t size = dtype_size(matrix->dtype);
    return (Lookahead){.run = (uintptr_t)matrix_at(matrix, block.row, block.column),
                       .runs = by_rows ? block.rows : block.columns,
                       .run_bytes = (by_rows ? block.columns : block.rows) * size,
                       .stride = (by_rows ? matrix->row_stride : matrix->column_stride) * size};
}

/* Takes the first of `shares` shares off `whole`. */
static inline Lookahead lookahead_share(Lookahead *whole, int64_t shares) {
    Lookahead share = *whole;
    share.runs = ceil_div(whole->runs, shares);
    whole->runs -= share.runs;
    whole->run += (uintptr_t)(share.runs * share.stride);
    return share;
}

/* As if every run began as far into a line as the first. */
static inline int64_t lookahead_lines(const Lookahead *ahead) {
    return ahead->runs *
           ceil_div((int64_t)(ahead->run % LINE_BYTES) + ahead->run_bytes, LINE_BYTES);
}

static inline void fetch_lines(Lookahead *ahead, int64_t most) {
    for (; most > 0 && ahead->runs > 0; most--) {
        uintptr_t line = (ahead->run + (uintptr_t)ahead->done) & -(uintptr_t)LINE_BYTES;
        __builtin_prefetch((const void *)line, 0, 2);
        ahead->done = (int64_t)(line + LINE_BYTES - ahead->run);
        if (ahead->done >= ahead->run_bytes) {
            ahead->run += (uintptr_t)ahead->stride;
            ahead->runs--;
            ahead->done = 0;
        }
    }
}

/* A lookahead as tiles fetch it, with one fetch at each step of their sums. That costs nothing,
 * whereas a burst of fetches between tiles holds up the panel. */
typedef struct Trickle {
    uintptr_t run;
    int64_t left, runs;  /* in all, and for each tile */
    int64_t steps, pace; /* for each run, and the bytes from one to the next */
    int64_t stride;
} Trickle;

enum { TRICKLE_STEPS = 4 }; /* those of a run are a multiple */

/* For so many tiles, of `depth` steps each. */
static inline Trickle trickle_of(const Lookahead *ahead, int64_t tiles, int64_t depth) {
    if (ahead->runs == 0 || tiles == 0) {
        return (Trickle){.runs = 1};
    }
    int64_t rounds = max_i64(depth / TRICKLE_STEPS, 1);
    int64_t runs = min_i64(ceil_div(ahead->runs, tiles), rounds);
    int64_t steps = rounds / runs * TRICKLE_STEPS;
    int64_t pace = min_i64(ceil_div(ahead->run_bytes, steps), LINE_BYTES);
    return (Trickle){ahead->run, ahead->runs, runs, steps, pace, ahead->stride};
}

/* The block of b that follows `block` when each run of columns is taken to its full depth. It has
 * no columns if `end` was reached. */
static inline Rectangle next_block_of_b(Rectangle block, int64_t depth, int64_t step, int64_t end) {
    int64_t row = block.row + block.rows, column = block.column + block.columns;
    return row < depth
               ? (Rectangle){row, block.column, min_i64(step, depth - row), block.columns}
               : (Rectangle){0, column, min_i64(step, depth), min_i64(block.columns, end - column)};
}
