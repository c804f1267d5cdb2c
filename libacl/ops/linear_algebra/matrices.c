#include "ops/linear_algebra/matrices.h"

#include "engines/map/copy.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

Shape matrices_shape(const Tensor *model, int64_t rows, int64_t columns) {
    Shape shape = model->shape;
    shape.dims[shape.rank - 2] = rows;
    shape.dims[shape.rank - 1] = columns;
    return shape;
}

Tensor view_transposed_matrices(const Tensor *matrices) {
    return view_transpose(matrices, matrices->rank - 2, matrices->rank - 1);
}

Status plan_matrices(Plan *plan, const Tensor *model, int64_t rows, int64_t columns,
                     Tensor *matrices) {
    Shape shape = matrices_shape(model, rows, columns);
    shape.dims[shape.rank - 2] = columns;
    shape.dims[shape.rank - 1] = rows;
    TRY(plan_temporary(plan, matrices, DT_F64, &shape));
    *matrices = view_transposed_matrices(matrices);
    return ACL_SUCCESS;
}

Status plan_working_copy(Plan *plan, const Tensor *input, Tensor *copy) {
    TRY(plan_matrices(plan, input, input->dims[input->rank - 2], input->dims[input->rank - 1],
                      copy));
    return plan_copy(plan, input, copy);
}

/* Magnitudes order as their bits do, with NaN last. */
double largest_magnitude(const Real *x, int64_t length) {
    int64_t most = 0, bits;
    for (int64_t i = 0; i < length; i++) {
        memcpy(&bits, x + i, sizeof bits);
        most = max_i64(most, bits & INT64_MAX);
    }
    double largest;
    memcpy(&largest, &most, sizeof largest);
    return largest;
}

void scale_exactly(Real *x, int64_t length, int exponent) {
    /* In two factors, as the whole may not be a double. */
    double first = ldexp(1, exponent / 2), second = ldexp(1, exponent - exponent / 2);
    for (int64_t i = 0; i < length; i++) {
        x[i] = x[i] * first * second;
    }
}

void set_identity(Real *x, int64_t count, int64_t length) {
    for (int64_t i = 0; i < count; i++) {
        memset(x + i * length, 0, (size_t)length * sizeof *x);
        x[i * length + i] = 1;
    }
}

void swap_vectors(Real *x, Real *y, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        double kept = x[i];
        x[i] = y[i];
        y[i] = kept;
    }
}

/* A block of rows takes in all that is known at once, and then solves its own corner. */
static void solve_strip(Triangle triangle, Rows x, int64_t columns) {
    enum { BLOCK = 4 };
    const VectorKernels *kernels = VECTOR_KERNELS();
    int64_t order = triangle.order;
    for (int64_t done = 0; done < order; done += BLOCK) {
        int64_t count = min_i64(BLOCK, order - done);
        int64_t top = triangle.is_upper ? order - done - count : done;
        int64_t known = triangle.is_upper ? top + count : 0;
        if (done > 0) {
            kernels->subtract_product(rows_from(x, top, 0), rows_from(triangle.a, top, known),
                                      rows_from(x, known, 0), count, columns, done);
        }
        for (int64_t i = 0; i < count; i++) {
            int64_t row = triangle.is_upper ? top + count - 1 - i : top + i;
            Rows unknown = rows_from(x, row, 0);
            known = triangle.is_upper ? row + 1 : top;
            if (i > 0) {
                kernels->subtract_product(unknown, rows_from(triangle.a, row, known),
                                          rows_from(x, known, 0), 1, columns, i);
            }
            if (!triangle.has_unit_diagonal) {
                kernels->divide(unknown.first, *rows_from(triangle.a, row, row).first, columns);
            }
        }
    }
}

void solve_triangle(Triangle triangle, Rows x, int64_t columns) {
    for (int64_t left = 0; left < columns; left += SOLVED_STRIP) {
        solve_strip(triangle, rows_from(x, 0, left), min_i64(SOLVED_STRIP, columns - left));
    }
}
