#include "engines/gemm/product_wide.h"

#include "engines/gemm/vector_kernels.h"
#include "plan/unaligned.h"

#include <string.h>

/* to += factor * row. */
typedef void AddRow(int64_t count, void *to, const void *factor, const void *row);

/* An item is one row of the result. */
typedef struct WideLoop {
    AddRow *add_row;
    Place a, b, out;
    int64_t rows, columns, depth, size;
    bool shares_a, shares_b;
} WideLoop;

static void add_reals(int64_t count, void *to, const void *factor, const void *row) {
    VECTOR_KERNELS()->add_scaled(to, *(const Real *)factor, row, count);
}

static void add_integers(int64_t count, void *to, const void *factor, const void *row) {
    VECTOR_KERNELS()->add_scaled_integers(to, *(const LooseI64 *)factor, row, count);
}

static void add_complexes(int64_t count, void *to, const void *factor, const void *row) {
    double real = ((const Real *)factor)[0], imaginary = ((const Real *)factor)[1];
    const Real *from = row;
    for (int64_t at = 0; at < 2 * count; at += 2) {
        ((Real *)to)[at] += real * from[at] - imaginary * from[at + 1];
        ((Real *)to)[at + 1] += real * from[at + 1] + imaginary * from[at];
    }
}

static Status run_wide(const void *parameters, const Work *work) {
    const WideLoop *loop = parameters;
    int64_t row_bytes = loop->columns * loop->size;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t a_row = loop->shares_a ? item % loop->rows : item;
        int64_t b_row = loop->shares_b ? 0 : item / loop->rows * loop->depth;
        const char *a = (char *)work_data(work, loop->a) + a_row * loop->depth * loop->size;
        const char *b = (char *)work_data(work, loop->b) + b_row * row_bytes;
        char *to = (char *)work_data(work, loop->out) + item * row_bytes;
        memset(to, 0, (size_t)row_bytes);
        for (int64_t at = 0; at < loop->depth; at++) {
            loop->add_row(loop->columns, to, a + at * loop->size, b + at * row_bytes);
        }
    }
    return ACL_SUCCESS;
}

Status plan_wide_product(Plan *plan, const Tensor *a, const Tensor *b, const Tensor *out) {
    WideLoop loop = {.add_row = out->dtype == DT_F64   ? add_reals
                                : out->dtype == DT_I64 ? add_integers
                                                       : add_complexes,
                     .a = a->place,
                     .b = b->place,
                     .out = out->place,
                     .rows = out->dims[1],
                     .columns = out->dims[2],
                     .depth = a->dims[2],
                     .size = dtype_size(out->dtype),
                     .shares_a = a->dims[0] == 1,
                     .shares_b = b->dims[0] == 1};
    return STEP(plan, run_wide, loop, out->dims[0] * loop.rows,
                saturating_mul(loop.columns * loop.size * 2, loop.depth + 1), READS(a), READS(b),
                WRITES(out));
}
