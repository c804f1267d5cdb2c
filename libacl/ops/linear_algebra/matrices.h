/* What the factorisations share. They work in float64, on matrices that are stored column after
 * column, and give each matrix of a batch to one thread. */
#pragma once

#include "engines/gemm/vector_kernels.h"
#include "plan/plan.h"

/* The batch axes of `model`, and then a matrix. */
Shape matrices_shape(const Tensor *model, int64_t rows, int64_t columns);

static inline int64_t matrix_count(const Tensor *matrices) {
    return shape_product(&matrices->shape, 0, matrices->rank - 2);
}

/* The time to factorise one matrix, for STEP. */
static inline int64_t factorisation_cost(int64_t rows, int64_t columns) {
    return saturating_mul(saturating_mul(rows + 16, columns), 4 * min_i64(rows, columns) + 4);
}

Tensor view_transposed_matrices(const Tensor *matrices);

/* New float64 matrices in the workspace, one for each of `model`. */
Status plan_matrices(Plan *plan, const Tensor *model, int64_t rows, int64_t columns,
                     Tensor *matrices);

/* A copy of `input` that a step may overwrite. */
Status plan_working_copy(Plan *plan, const Tensor *input, Tensor *copy);

static inline Real *matrix_at(const Work *work, Place place, int64_t index, int64_t size) {
    return (Real *)work_data(work, place) + index * size;
}

enum { SOLVED_STRIP = 32 }; /* columns that are solved together, and stay in the cache */

/* The other triangle of `a` is not read. */
typedef struct Triangle {
    Rows a;
    int64_t order;
    bool is_upper, has_unit_diagonal;
} Triangle;

/* x becomes the solution of a x = x. Both are stored row after row. */
void solve_triangle(Triangle triangle, Rows x, int64_t columns);

double largest_magnitude(const Real *x, int64_t length); /* NaN if any element is */

/* x *= 2^exponent. */
void scale_exactly(Real *x, int64_t length, int exponent);

/* `count` vectors of at least that length become the first axes. */
void set_identity(Real *x, int64_t count, int64_t length);

void swap_vectors(Real *x, Real *y, int64_t length);
