/* Triangular systems, by substitution in float64 or complex128. */
#include "engines/map/stage.h"
#include "ops/linear_algebra/matrices.h"
#include "plan/arguments.h"
#include "plans_linear_algebra.h"
#include "tensor/view.h"

/* An item is a strip of the columns of one right-hand side, which becomes the solution. */
typedef struct Substitution {
    Place a, x;
    int64_t order, columns, strips;
    bool is_upper, has_unit_diagonal, is_complex;
} Substitution;

typedef double _Complex __attribute__((aligned(1), may_alias)) Complex;

static void solve_complex(const Substitution *job, const Complex *a, Complex *x, int64_t width) {
    int64_t order = job->order, columns = job->columns;
    for (int64_t done = 0; done < order; done++) {
        int64_t row = job->is_upper ? order - 1 - done : done;
        int64_t solved = job->is_upper ? row + 1 : 0;
        for (int64_t known = solved; known < solved + done; known++) {
            Complex factor = a[row * order + known];
            for (int64_t at = 0; at < width; at++) {
                x[row * columns + at] -= factor * x[known * columns + at];
            }
        }
        for (int64_t at = 0; !job->has_unit_diagonal && at < width; at++) {
            x[row * columns + at] /= a[row * order + row];
        }
    }
}

static Status substitute(const void *parameters, const Work *work) {
    const Substitution *job = parameters;
    int64_t order = job->order, columns = job->columns, parts = job->is_complex ? 2 : 1;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t matrix = item / job->strips, first = item % job->strips * SOLVED_STRIP;
        int64_t width = min_i64(SOLVED_STRIP, columns - first);
        Real *a = matrix_at(work, job->a, matrix, order * order * parts);
        Real *x = matrix_at(work, job->x, matrix, order * columns * parts) + first * parts;
        if (job->is_complex) {
            solve_complex(job, (Complex *)a, (Complex *)x, width);
        } else {
            solve_triangle((Triangle){{a, order}, order, job->is_upper, job->has_unit_diagonal},
                           (Rows){x, columns}, width);
        }
    }
    return ACL_SUCCESS;
}

/* The shapes of `a` and `b` once their batch axes are broadcast. */
static Status read_system(const Tensor *a, const Tensor *b, Shape *a_shape, Shape *b_shape) {
    TRY(require_rank(a, 2, MAX_RANK));
    TRY(require_rank(b, 2, MAX_RANK));
    int64_t order = b->dims[b->rank - 2];
    *a_shape = b->shape;
    a_shape->dims[b->rank - 1] = order;
    if (a->dims[a->rank - 1] != order || a->dims[a->rank - 2] != order ||
        !shape_broadcast(a_shape, &a->shape)) {
        return INVALID_ARGUMENT(
            b->name,
            "has the shape %s and %s has %s; give %s square matrices of %" PRId64
            " rows, and batch axes that broadcast",
            SHAPE_TEXT(&b->shape), a->name, SHAPE_TEXT(&a->shape), a->name, order);
    }
    *b_shape = *a_shape;
    b_shape->dims[b_shape->rank - 1] = b->dims[b->rank - 1];
    return ACL_SUCCESS;
}

Status plan_triangular_solve(Plan *plan, const TriangularSolveArguments *args) {
    const Tensor *self = args->self;
    const Tensor *a = args->a;
    Tensor *x_out = args->x_out;
    Shape a_shape, x_shape;
    TRY(read_system(a, self, &a_shape, &x_shape));
    TRY(plan_output(plan, x_out, self->dtype, &x_shape));
    TRY(plan_output(plan, args->m_out, a->dtype, &a_shape));
    TRY(plan_copy(plan, a, args->m_out));
    if (tensor_count(x_out) == 0) {
        return ACL_SUCCESS;
    }
    int rank = x_shape.rank;
    DType wide = dtype_promote(self->dtype, DT_F64);
    Tensor matrices = view_expand(a, &a_shape), x;
    if (args->transpose) {
        matrices = view_transpose(&matrices, rank - 2, rank - 1);
    }
    TRY(stage_input(plan, &matrices, wide, &matrices));
    TRY(stage_output(plan, x_out, wide, &x));
    TRY(plan_copy(plan, self, &x));
    Substitution job = {.a = matrices.place,
                        .x = x.place,
                        .order = x.dims[rank - 2],
                        .columns = x.dims[rank - 1],
                        .strips = ceil_div(x.dims[rank - 1], SOLVED_STRIP),
                        .is_upper = args->upper != args->transpose,
                        .has_unit_diagonal = args->unitriangular,
                        .is_complex = wide != DT_F64};
    TRY(STEP(plan, substitute, job, shape_product(&x_shape, 0, rank - 2) * job.strips,
             saturating_mul(job.order * job.order,
                            min_i64(job.columns, SOLVED_STRIP) * dtype_size(wide)),
             READS(&matrices), UPDATES(&x)));
    return plan_copy(plan, &x, x_out);
}
