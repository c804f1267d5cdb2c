/* QR factorisation, by Householder reflections. */
#include "engines/map/copy.h"
#include "ops/linear_algebra/reflectors.h"
#include "plan/arguments.h"
#include "plan/unused.h"
#include "plans_linear_algebra.h"

enum { MODE_REDUCED, MODE_COMPLETE, MODE_R };

typedef struct Qr {
    Place a, q, r;
    int64_t rows, columns, q_columns, r_rows;
} Qr;

static Status factorise(const void *parameters, const Work *work) {
    const Qr *job = parameters;
    int64_t rows = job->rows, columns = job->columns;
    for (int64_t item = work->begin; item < work->end; item++) {
        Real *a = matrix_at(work, job->a, item, rows * columns);
        Real *r = matrix_at(work, job->r, item, job->r_rows * columns);
        multiply_reflectors(factorise_qr(a, rows, columns, r, job->r_rows),
                            matrix_at(work, job->q, item, rows * job->q_columns), job->q_columns);
    }
    return ACL_SUCCESS;
}

Status plan_linalg_qr(Plan *plan, const LinalgQrArguments *args) {
    const Tensor *self = args->self;
    int64_t mode = args->mode;
    TRY(require_rank(self, 2, MAX_RANK));
    if (mode < MODE_REDUCED || mode > MODE_R) {
        return INVALID("mode is %" PRId64 "; use 0 (reduced), 1 (complete) or 2 (R alone)", mode);
    }
    int64_t rows = self->dims[self->rank - 2], columns = self->dims[self->rank - 1];
    int64_t inner = mode == MODE_COMPLETE ? rows : min_i64(rows, columns);
    int64_t q_columns = mode == MODE_R ? 0 : inner;
    Tensor a, q, r;
    TRY(plan_matrices(plan, self, rows, q_columns, &q));
    TRY(plan_matrices(plan, self, inner, columns, &r));
    TRY(mode == MODE_R ? plan_unused_output(plan, args->q_out, self->dtype)
                       : plan_output(plan, args->q_out, self->dtype, &q.shape));
    TRY(plan_output(plan, args->r_out, self->dtype, &r.shape));
    if (tensor_count(&q) == 0 && tensor_count(&r) == 0) {
        return ACL_SUCCESS;
    }
    TRY(plan_working_copy(plan, self, &a));
    TRY(plan_copy(plan, INTEGER(0), &r));
    Qr job = {a.place, q.place, r.place, rows, columns, q_columns, inner};
    TRY(STEP(plan, factorise, job, matrix_count(self), factorisation_cost(rows, columns),
             UPDATES(&a), WRITES(&q), UPDATES(&r)));
    TRY(plan_copy(plan, &r, args->r_out));
    return mode == MODE_R ? ACL_SUCCESS : plan_copy(plan, &q, args->q_out);
}
