#include "engines/gemm/product_wide.h"

#include "engines/gemm/f64_kernels.h"
#include "plan/unaligned.h"
#include "settings/consistency.h"

#include <string.h>

/* A block's part of `a` stays in the L2 cache while the panels of b pass. */
enum { BLOCK_ROWS = 96 };

/* An item is a block of rows of one result. Columns and depth count 8-byte words. */
typedef struct WideLoop {
    Place a, b, out;
    int64_t rows, columns, depth;
    DType dtype;
    bool shares_a, shares_b;
    bool is_thin; /* of float64, with too few rows or terms for tiles to pay */
} WideLoop;

static void multiply_block(const WideLoop *loop, Rows out, Rows a, Rows b, int64_t rows) {
    int64_t columns = loop->columns, depth = loop->depth;
    if (loop->dtype == DT_I64 || depth == 0) {
        memset(out.first, 0, (size_t)(rows * columns) * sizeof(int64_t));
        for (int64_t row = 0; row < rows; row++) {
            for (int64_t at = 0; at < depth; at++) {
                VECTOR_KERNELS()->add_scaled_integers(rows_from(out, row, 0).first,
                                                      *(LooseI64 *)rows_from(a, row, at).first,
                                                      rows_from(b, at, 0).first, columns);
            }
        }
    } else if (loop->is_thin) {
        for (int64_t row = 0; row < rows; row++) {
            Real *to = memset(rows_from(out, row, 0).first, 0, (size_t)columns * sizeof *to);
            for (int64_t at = 0; at < depth; at++) {
                VECTOR_KERNELS()->add_scaled(to, *rows_from(a, row, at).first,
                                             rows_from(b, at, 0).first, columns);
            }
        }
    } else if (columns == 1) {
        for (int64_t row = 0; row < rows; row++) {
            out.first[row] = VECTOR_KERNELS()->dot(rows_from(a, row, 0).first, b.first, depth);
        }
    } else {
        KERNELS(F64Kernels, f64_kernels)
            ->multiply(out, a, b, rows, columns, depth, loop->dtype == DT_C128);
    }
}

static Status run_wide(const void *parameters, const Work *work) {
    const WideLoop *loop = parameters;
    int64_t blocks = ceil_div(loop->rows, BLOCK_ROWS);
    int64_t b_rows = loop->dtype == DT_C128 ? loop->depth / 2 : loop->depth;
    Rows a = {work_data(work, loop->a), loop->depth}, b = {work_data(work, loop->b), loop->columns};
    Rows out = {work_data(work, loop->out), loop->columns};
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t matrix = item / blocks, top = item % blocks * BLOCK_ROWS;
        int64_t row = matrix * loop->rows + top;
        multiply_block(loop, rows_from(out, row, 0), rows_from(a, loop->shares_a ? top : row, 0),
                       rows_from(b, loop->shares_b ? 0 : matrix * b_rows, 0),
                       min_i64(BLOCK_ROWS, loop->rows - top));
    }
    return ACL_SUCCESS;
}

Status plan_wide_product(Plan *plan, const Tensor *a, const Tensor *b, const Tensor *out) {
    int64_t words = out->dtype == DT_C128 ? 2 : 1;
    WideLoop loop = {.a = a->place,
                     .b = b->place,
                     .out = out->place,
                     .rows = out->dims[1],
                     .columns = out->dims[2] * words,
                     .depth = a->dims[2] * words,
                     .dtype = out->dtype,
                     .shares_a = a->dims[0] == 1,
                     .shares_b = b->dims[0] == 1};
    loop.is_thin = words == 1 && loop.columns >= 32 &&
                   (loop.depth <= 2 || (loop.rows == 1 && !strong_consistency));
    int64_t cost = saturating_mul(min_i64(loop.rows, BLOCK_ROWS) + 8, loop.columns);
    return STEP(plan, run_wide, loop, out->dims[0] * ceil_div(loop.rows, BLOCK_ROWS),
                saturating_mul(cost, loop.depth + 8), READS(a), READS(b), WRITES(out));
}
