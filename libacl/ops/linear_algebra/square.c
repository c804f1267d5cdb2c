/* Cholesky factors, inverses and determinants. Here matrices are stored row after row. */
#include "engines/map/copy.h"
#include "ops/linear_algebra/matrices.h"
#include "plan/arguments.h"
#include "plans_linear_algebra.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

typedef struct Squares {
    Place a, factors; /* the second: an inverse's LU factors, or each sign and logarithm */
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

/* What follows the exchanges of rows. */
typedef struct Pivoting {
    Real *companion; /* null, or a matrix whose rows are exchanged too */
    bool is_odd;
} Pivoting;

/* Eliminates below the diagonal, in the columns from `first` to below `end`. False at a zero pivot.
 */
static bool eliminate_panel(Rows a, Pivoting *pivoting, int64_t order, int64_t first, int64_t end) {
    const VectorKernels *kernels = VECTOR_KERNELS();
    for (int64_t i = first; i < end; i++) {
        Real *column = a.first + i;
        int64_t best = i;
        double pivot = column[i * order];
        for (int64_t row = i + 1; row < order; row++) {
            if (fabs(column[row * order]) > fabs(pivot)) {
                pivot = column[row * order];
                best = row;
            }
        }
        if (pivot == 0) {
            return false;
        }
        if (best != i) {
            swap_vectors(a.first + i * order, a.first + best * order, order);
            pivoting->is_odd = !pivoting->is_odd;
            Real *companion = pivoting->companion;
            if (companion != NULL) {
                swap_vectors(companion + i * order, companion + best * order, order);
            }
        }
        for (int64_t row = i + 1; row < order; row++) {
            column[row * order] /= pivot;
        }
        if (i + 1 < end) {
            kernels->subtract_product(rows_from(a, i + 1, i + 1), rows_from(a, i + 1, i),
                                      rows_from(a, i, i + 1), order - i - 1, end - i - 1, 1);
        }
    }
    return true;
}

/* `a` becomes its LU factors, with partial pivoting. False if it is singular. */
static bool factorise_lu(Rows a, Pivoting *pivoting, int64_t order) {
    enum { PANEL = 16 };
    for (int64_t first = 0; first < order; first += PANEL) {
        int64_t end = min_i64(first + PANEL, order), rest = order - end;
        if (!eliminate_panel(a, pivoting, order, first, end)) {
            return false;
        }
        if (rest > 0) {
            Rows beside = rows_from(a, first, end);
            solve_triangle((Triangle){rows_from(a, first, first), PANEL, false, true}, beside,
                           rest);
            VECTOR_KERNELS()->subtract_product(rows_from(a, end, end), rows_from(a, end, first),
                                               beside, rest, rest, PANEL);
        }
    }
    return true;
}

static Status invert(const void *parameters, const Work *work) {
    const Squares *job = parameters;
    int64_t order = job->order, size = order * order;
    for (int64_t item = work->begin; item < work->end; item++) {
        Rows x = {matrix_at(work, job->a, item, size), order};
        Rows factors = {matrix_at(work, job->factors, item, size), order};
        memcpy(factors.first, x.first, (size_t)size * sizeof(Real));
        set_identity(x.first, order, order);
        if (!factorise_lu(factors, &(Pivoting){.companion = x.first}, order)) {
            return KERNEL_FAULT(
                "matrix %" PRId64 " of self is singular; give matrices of full rank", item);
        }
        solve_triangle((Triangle){factors, order, false, true}, x, order);
        solve_triangle((Triangle){factors, order, true, false}, x, order);
    }
    return ACL_SUCCESS;
}

static Status find_determinants(const void *parameters, const Work *work) {
    const Squares *job = parameters;
    int64_t order = job->order;
    for (int64_t item = work->begin; item < work->end; item++) {
        Rows a = {matrix_at(work, job->a, item, order * order), order};
        Pivoting pivoting = {0};
        bool is_regular = factorise_lu(a, &pivoting, order);
        double sign = pivoting.is_odd ? -1 : 1, logarithm = 0;
        for (int64_t i = 0; is_regular && i < order; i++) {
            double pivot = a.first[i * (order + 1)];
            sign *= (pivot > 0) - (pivot < 0);
            logarithm += log(fabs(pivot));
        }
        Real *results = matrix_at(work, job->factors, item, 2);
        results[0] = is_regular ? sign : 0;
        results[1] = is_regular ? logarithm : -INFINITY;
    }
    return ACL_SUCCESS;
}

static Status require_squares(const Tensor *self) {
    TRY(require_rank(self, 2, MAX_RANK));
    if (self->dims[self->rank - 2] != self->dims[self->rank - 1]) {
        return INVALID("self has the shape %s; give square matrices", SHAPE_TEXT(&self->shape));
    }
    return ACL_SUCCESS;
}

/* out = what `run` makes of a copy of each matrix, or of its transpose. */
static Status plan_squares(Plan *plan, StepFunction *run, const Tensor *self, bool transposes,
                           Tensor *out) {
    TRY(require_squares(self));
    int64_t order = self->dims[self->rank - 1];
    TRY(plan_output(plan, out, self->dtype, &self->shape));
    if (tensor_count(self) == 0) {
        return ACL_SUCCESS;
    }
    Tensor a, factors;
    TRY(plan_temporary(plan, &a, dtype_promote(self->dtype, DT_F64), &self->shape));
    TRY(plan_temporary(plan, &factors, DT_F64, SHAPE(run == invert ? tensor_count(self) : 0)));
    a = transposes ? view_transposed_matrices(&a) : a;
    TRY(plan_copy(plan, self, &a));
    Squares job = {a.place, factors.place, order, a.dtype == DT_F64 ? 1 : 2};
    TRY(STEP(plan, run, job, matrix_count(self), factorisation_cost(order, order), UPDATES(&a),
             SCRATCH(&factors)));
    return plan_copy(plan, &a, out);
}

Status plan_linalg_cholesky(Plan *plan, const LinalgCholeskyArguments *args) {
    return plan_squares(plan, factorise_lower, args->self, args->upper, args->out);
}

Status plan_inverse(Plan *plan, const InverseArguments *args) {
    return plan_squares(plan, invert, args->self, false, args->out);
}

Status plan_slogdet(Plan *plan, const SlogdetArguments *args) {
    const Tensor *self = args->self;
    TRY(require_squares(self));
    Shape batch = self->shape, pairs = self->shape;
    batch.rank -= 2;
    pairs.rank -= 1;
    pairs.dims[batch.rank] = 2;
    TRY(plan_output(plan, args->sign_out, self->dtype, &batch));
    TRY(plan_output(plan, args->log_out, self->dtype, &batch));
    Tensor a = TEMPORARY_OF(DT_F64), results;
    TRY(plan_copy(plan, self, &a));
    TRY(plan_temporary(plan, &results, DT_F64, &pairs));
    int64_t order = self->dims[self->rank - 1];
    Squares job = {a.place, results.place, order, 1};
    TRY(STEP(plan, find_determinants, job, matrix_count(self), factorisation_cost(order, order),
             UPDATES(&a), WRITES(&results)));
    Tensor signs = view_select(&results, batch.rank, 0);
    Tensor logarithms = view_select(&results, batch.rank, 1);
    TRY(plan_copy(plan, &signs, args->sign_out));
    return plan_copy(plan, &logarithms, args->log_out);
}
