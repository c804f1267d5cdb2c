/* Singular values by Golub and Kahan's method: reflections make the matrix bidiagonal, and shifted
 * QR sweeps make that diagonal. A wide matrix is taken as its transpose, and a tall one as the R of
 * its QR factorisation. */
#include "engines/map/copy.h"
#include "ops/linear_algebra/reflectors.h"
#include "plan/arguments.h"
#include "plan/unused.h"
#include "plans_linear_algebra.h"
#include "tensor/view.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_SWEEPS_PER_VALUE = 60 };

typedef struct Svd {
    Place a, values, u, v, scratch;
    int64_t rows, columns, u_columns; /* the last is 0 if no vectors are wanted */
} Svd;

/* The matrix is u B v^T throughout, where B has a diagonal and the one above it. */
typedef struct Bidiagonal {
    const VectorKernels *kernels;
    Real *diagonal, *above;
    Real *u, *v; /* both null if they are not wanted */
    int64_t rows, order;
} Bidiagonal;

typedef struct Rotation {
    double cosine, sine, length;
} Rotation;

/* The rotation that takes (x, y) to (length, 0). Nothing here is large enough to overflow. */
static Rotation rotation_of(double x, double y) {
    double length = sqrt(x * x + y * y);
    return length < 0x1p-500 ? (Rotation){1, 0, x} : (Rotation){x / length, y / length, length};
}

static void rotate_columns(const Bidiagonal *b, Real *matrix, int64_t rows, int64_t first,
                           int64_t second, Rotation turn) {
    if (matrix != NULL) {
        b->kernels->rotate(matrix + first * rows, matrix + second * rows, turn.cosine, turn.sine,
                           rows);
    }
}

/* Leaves the left reflectors in `a`, and the right ones in `right`. `sums` has room for a column.
 */
static void bidiagonalise(const Bidiagonal *b, Real *a, Real *right, Real *sums) {
    int64_t rows = b->rows, order = b->order;
    for (int64_t i = 0; i < order; i++) {
        Real *corner = a + i * rows + i, *reflector = right + i * order + i + 1;
        int64_t width = order - i - 1, height = rows - i - 1;
        b->diagonal[i] = make_reflector(corner, rows - i);
        if (width == 0) {
            break;
        }
        reflect(corner, rows - i, corner + rows, width, rows);
        for (int64_t j = 0; j < width; j++) {
            reflector[j] = corner[(j + 1) * rows];
        }
        b->above[i] = make_reflector(reflector, width);
        Real *rest = corner + rows + 1;
        memcpy(sums, rest, (size_t)height * sizeof *sums);
        for (int64_t j = 1; j < width; j++) {
            b->kernels->add_scaled(sums, reflector[j], rest + j * rows, height);
        }
        for (int64_t j = width - 1; j >= 0; j--) {
            double factor = -reflector[0] * (j == 0 ? 1 : reflector[j]);
            b->kernels->add_scaled(rest + j * rows, factor, sums, height);
        }
    }
}

/* Clears a row whose diagonal element is negligible, which splits the block. */
static void clear_row(const Bidiagonal *b, int64_t row, int64_t last) {
    double stray = b->above[row];
    b->above[row] = b->diagonal[row] = 0;
    for (int64_t i = row + 1; i <= last; i++) {
        Rotation turn = rotation_of(b->diagonal[i], stray);
        b->diagonal[i] = turn.length;
        if (i < last) {
            stray = -turn.sine * b->above[i];
            b->above[i] *= turn.cosine;
        }
        rotate_columns(b, b->u, b->rows, i, row, turn);
    }
}

/* The eigenvalue of the last 2 by 2 block of B^T B that is nearer to its last element. */
static double wilkinson_shift(const Bidiagonal *b, int64_t first, int64_t last) {
    const Real *d = b->diagonal, *e = b->above;
    double before = last - 1 > first ? e[last - 2] : 0;
    double top = d[last - 1] * d[last - 1] + before * before, side = d[last - 1] * e[last - 1];
    double bottom = d[last] * d[last] + e[last - 1] * e[last - 1], half = (top - bottom) / 2;
    return bottom - side * side / (half + copysign(hypot(half, side), half));
}

static void sweep(const Bidiagonal *b, int64_t first, int64_t last) {
    Real *d = b->diagonal, *e = b->above;
    double kept = d[first] * d[first] - wilkinson_shift(b, first, last);
    double bulge = d[first] * e[first];
    for (int64_t i = first; i < last; i++) {
        Rotation turn = rotation_of(kept, bulge);
        if (i > first) {
            e[i - 1] = turn.length;
        }
        kept = turn.cosine * d[i] + turn.sine * e[i];
        e[i] = turn.cosine * e[i] - turn.sine * d[i];
        bulge = turn.sine * d[i + 1];
        d[i + 1] *= turn.cosine;
        rotate_columns(b, b->v, b->order, i, i + 1, turn);

        turn = rotation_of(kept, bulge);
        d[i] = turn.length;
        kept = turn.cosine * e[i] + turn.sine * d[i + 1];
        d[i + 1] = turn.cosine * d[i + 1] - turn.sine * e[i];
        if (i + 1 < last) {
            bulge = turn.sine * e[i + 1];
            e[i + 1] *= turn.cosine;
        }
        rotate_columns(b, b->u, b->rows, i, i + 1, turn);
    }
    e[last - 1] = kept;
}

/* False if the sweeps do not converge. */
static bool diagonalise(const Bidiagonal *b) {
    double negligible = DBL_EPSILON * fmax(largest_magnitude(b->diagonal, b->order),
                                           largest_magnitude(b->above, b->order - 1));
    int64_t last = b->order - 1;
    for (int64_t budget = MAX_SWEEPS_PER_VALUE * b->order; last > 0 && budget > 0; budget--) {
        int64_t first = last;
        while (first > 0 && fabs(b->above[first - 1]) > negligible) {
            first--;
        }
        int64_t row = first;
        while (row < last && fabs(b->diagonal[row]) > negligible) {
            row++;
        }
        if (first == last) {
            last--;
        } else if (row < last) {
            clear_row(b, row, last);
        } else {
            sweep(b, first, last);
        }
    }
    return last == 0;
}

/* Makes the values positive and descending. */
static void arrange(const Bidiagonal *b) {
    Real *d = b->diagonal;
    for (int64_t i = 0; i < b->order; i++) {
        int64_t largest = i;
        for (int64_t j = i + 1; j < b->order; j++) {
            largest = fabs(d[j]) > fabs(d[largest]) ? j : largest;
        }
        swap_vectors(d + i, d + largest, 1);
        if (b->u != NULL) {
            Real *v = b->v + i * b->order;
            swap_vectors(b->u + i * b->rows, b->u + largest * b->rows, b->rows);
            swap_vectors(v, b->v + largest * b->order, b->order);
            for (int64_t j = 0; d[i] < 0 && j < b->order; j++) {
                v[j] = -v[j];
            }
        }
        d[i] = fabs(d[i]);
    }
}

static bool is_tall(int64_t rows, int64_t order) {
    return order > 0 && rows / 2 >= order;
}

static int64_t scratch_size(int64_t rows, int64_t order) {
    return (is_tall(rows, order) ? 3 : 1) * order * order + order + rows;
}

/* Overwrites `a`. False if the sweeps do not converge. */
static bool decompose_matrix(Bidiagonal b, Real *a, int64_t u_columns, Real *scratch) {
    b.above = scratch + b.order * b.order;
    bidiagonalise(&b, a, scratch, b.above + b.order);
    if (b.u != NULL) {
        multiply_reflectors((Reflectors){a, b.rows, b.order, 0}, b.u, u_columns);
        multiply_reflectors((Reflectors){scratch, b.order, max_i64(b.order - 1, 0), 1}, b.v,
                            b.order);
    }
    if (b.order > 0 && !diagonalise(&b)) {
        return false;
    }
    arrange(&b);
    return true;
}

static bool decompose_tall(Bidiagonal b, Real *a, int64_t u_columns, Real *scratch) {
    int64_t order = b.order;
    Real *r = scratch;
    Bidiagonal square = b;
    square.rows = order;
    square.u = b.u != NULL ? r + order * order : NULL;
    memset(r, 0, (size_t)(order * order) * sizeof *r);
    Reflectors q = factorise_qr(a, b.rows, order, r, order);
    if (!decompose_matrix(square, r, order, r + 2 * order * order)) {
        return false;
    }
    if (b.u != NULL) {
        set_identity(b.u, u_columns, b.rows);
        for (int64_t i = 0; i < order; i++) {
            memcpy(b.u + i * b.rows, square.u + i * order, (size_t)order * sizeof *r);
        }
        apply_reflectors(q, b.u, u_columns);
    }
    return true;
}

static Status decompose(const void *parameters, const Work *work) {
    const Svd *job = parameters;
    int64_t rows = job->rows, order = job->columns;
    for (int64_t item = work->begin; item < work->end; item++) {
        Real *a = matrix_at(work, job->a, item, rows * order);
        Real *scratch = matrix_at(work, job->scratch, item, scratch_size(rows, order));
        Bidiagonal b = {.kernels = VECTOR_KERNELS(),
                        .diagonal = matrix_at(work, job->values, item, order),
                        .rows = rows,
                        .order = order};
        if (job->u_columns > 0) {
            b.u = matrix_at(work, job->u, item, rows * job->u_columns);
            b.v = matrix_at(work, job->v, item, order * order);
        }
        double largest = largest_magnitude(a, rows * order);
        if (!isfinite(largest)) {
            return KERNEL_FAULT("matrix %" PRId64 " of self holds %g; give finite numbers", item,
                                largest);
        }
        int exponent;
        frexp(largest, &exponent);
        scale_exactly(a, rows * order, -exponent);
        if (!(is_tall(rows, order) ? decompose_tall : decompose_matrix)(b, a, job->u_columns,
                                                                        scratch)) {
            return KERNEL_FAULT("the singular values of matrix %" PRId64 " did not converge", item);
        }
        scale_exactly(b.diagonal, order, exponent);
    }
    return ACL_SUCCESS;
}

Status plan_svd(Plan *plan, const SvdArguments *args) {
    const Tensor *self = args->self;
    bool compute_uv = args->compute_uv;
    TRY(require_rank(self, 2, MAX_RANK));
    int rank = self->rank;
    bool is_wide = self->dims[rank - 2] < self->dims[rank - 1];
    Tensor tall = is_wide ? view_transposed_matrices(self) : *self;
    Tensor *left = is_wide ? args->v_out : args->u_out,
           *right = is_wide ? args->u_out : args->v_out;
    int64_t rows = tall.dims[rank - 2], order = tall.dims[rank - 1];
    int64_t u_columns = !compute_uv ? 0 : args->full_matrices ? rows : order;

    Tensor a, values, u, v, scratch;
    TRY(plan_matrices(plan, self, order, 1, &values));
    TRY(plan_matrices(plan, self, rows, u_columns, &u));
    TRY(plan_matrices(plan, self, order, compute_uv ? order : 0, &v));
    values = view_select(&values, rank - 1, 0);
    TRY(plan_output(plan, args->sigma, self->dtype, &values.shape));
    if (compute_uv) {
        TRY(plan_output(plan, left, self->dtype, &u.shape));
        TRY(plan_output(plan, right, self->dtype, &v.shape));
    } else {
        TRY(plan_unused_output(plan, left, self->dtype));
        TRY(plan_unused_output(plan, right, self->dtype));
    }
    if (tensor_count(&values) == 0 && tensor_count(&u) == 0) {
        return ACL_SUCCESS;
    }
    TRY(plan_working_copy(plan, &tall, &a));
    TRY(plan_matrices(plan, self, scratch_size(rows, order), 1, &scratch));
    Svd job = {a.place, values.place, u.place, v.place, scratch.place, rows, order, u_columns};
    TRY(STEP(plan, decompose, job, matrix_count(self), factorisation_cost(rows, 4 * order),
             UPDATES(&a), WRITES(&values), WRITES(&u), WRITES(&v), SCRATCH(&scratch)));
    if (compute_uv) {
        TRY(plan_copy(plan, &u, left));
        TRY(plan_copy(plan, &v, right));
    }
    return plan_copy(plan, &values, args->sigma);
}
