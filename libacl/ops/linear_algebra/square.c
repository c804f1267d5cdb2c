/* Cholesky factors and inverses. Here matrices are stored row after row. */
#include "ops/arguments.h"
#include "ops/copy.h"
#include "ops/linear_algebra/matrices.h"
#include "plans_linear_algebra.h"

#include <math.h>
#include <string.h>

typedef struct Squares {
    Place a, pivots;
    int64_t order;
    int64_t parts; /* of an element: 2 if it is complex */
} Squares;

/* The imaginary part of the sum of x * conj(y), over `length` parts. */
static double cross_sum(const Real *x, const Real *y, int64_t length) {
    double sum = 0;
    for (int64_t i = 0; i < length; i += 2) {
        sum += x[i + 1] * y[i] - x[i] * y[i + 1];
    }
    return sum;
}

static Status factorise_lower(const void *parameters, const Work *work) {
    const Squares *job = parameters;
    const VectorKernels *kernels = VECTOR_KERNELS();
    int64_t order = job->order, parts = job->parts, stride = order * parts;
    for (int64_t item = work->begin; item < work->end; item++) {
        Real *a = matrix_at(work, job->a, item, order * stride);
        for (int64_t column = 0; column < order; column++) {
            Real *top = a + column * stride;
            int64_t at = column * parts;
            double square = top[at] - kernels->dot(top, top, at);
            if (!(square > 0)) {
                return KERNEL_FAULT("the leading minor of order %" PRId64 " of matrix %" PRId64
                                    " of self is not positive; give positive-definite matrices",
                                    column + 1, item);
            }
            memset(top + at, 0, (size_t)(stride - at) * sizeof *top);
            top[at] = sqrt(square);
            for (Real *row = top + stride; row < a + order * stride; row += stride) {
                row[at] = (row[at] - kernels->dot(row, top, at)) / top[at];
                if (parts == 2) {
                    row[at + 1] = (row[at + 1] - cross_sum(row, top, at)) / top[at];
                }
            }
        }
    }
    return ACL_SUCCESS;
}

/* Gauss-Jordan elimination in place, with partial pivoting. */
static Status invert(const void *parameters, const Work *work) {
    const Squares *job = parameters;
    const VectorKernels *kernels = VECTOR_KERNELS();
    int64_t order = job->order;
    for (int64_t item = work->begin; item < work->end; item++) {
        Real *a = matrix_at(work, job->a, item, order * order);
        int64_t *pivots = (int64_t *)work_data(work, job->pivots) + item * order;
        for (int64_t i = 0; i < order; i++) {
            int64_t best = i;
            for (int64_t row = i + 1; row < order; row++) {
                best = fabs(a[row * order + i]) > fabs(a[best * order + i]) ? row : best;
            }
            Real *top = a + i * order;
            memcpy(pivots + i, &best, sizeof best);
            swap_vectors(top, a + best * order, order);
            double pivot = top[i];
            if (pivot == 0) {
                return KERNEL_FAULT(
                    "matrix %" PRId64 " of self is singular; give matrices of full rank", item);
            }
            top[i] = 1;
            for (int64_t column = 0; column < order; column++) {
                top[column] /= pivot;
            }
            for (Real *row = a; row < a + order * order; row += order) {
                if (row != top) {
                    double factor = -row[i];
                    kernels->add_scaled(row, factor, top, order);
                    row[i] = factor * top[i];
                }
            }
        }
        for (Real *row = a; row < a + order * order; row += order) {
            for (int64_t i = order - 1; i >= 0; i--) {
                int64_t best;
                memcpy(&best, pivots + i, sizeof best);
                swap_vectors(row + i, row + best, 1);
            }
        }
    }
    return ACL_SUCCESS;
}

/* out = what `run` makes of a copy of each matrix, or of its transpose. */
static Status plan_squares(Plan *plan, StepFunction *run, const Tensor *self, bool transposes,
                           Tensor *out) {
    TRY(require_rank(self, 2, MAX_RANK));
    int64_t order = self->dims[self->rank - 1];
    if (self->dims[self->rank - 2] != order) {
        return INVALID("self has the shape %s; give square matrices", SHAPE_TEXT(&self->shape));
    }
    TRY(plan_output(plan, out, self->dtype, &self->shape));
    if (tensor_count(self) == 0) {
        return ACL_SUCCESS;
    }
    Tensor a, pivots;
    TRY(plan_temporary(plan, &a, dtype_promote(self->dtype, DT_F64), &self->shape));
    TRY(plan_temporary(plan, &pivots, DT_I64, SHAPE(matrix_count(self), order)));
    a = transposes ? view_transposed_matrices(&a) : a;
    TRY(plan_copy(plan, self, &a));
    Squares job = {a.place, pivots.place, order, a.dtype == DT_F64 ? 1 : 2};
    TRY(STEP(plan, run, job, matrix_count(self), factorisation_cost(order, order)));
    return plan_copy(plan, &a, out);
}

Status plan_linalg_cholesky(Plan *plan, const Tensor *self, bool upper, Tensor *out) {
    return plan_squares(plan, factorise_lower, self, upper, out);
}

Status plan_inverse(Plan *plan, const Tensor *self, Tensor *out) {
    return plan_squares(plan, invert, self, false, out);
}
