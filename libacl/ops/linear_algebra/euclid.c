#include "ops/linear_algebra/euclid.h"

#include "engines/map/stage.h"
#include "ops/linear_algebra/euclid_kernels.h"
#include "ops/linear_algebra/matrices.h"
#include "tensor/view.h"

enum { LEAST_DEPTH = 16, MOST_DEPTH = 4096, DISTANCE_ROWS = 32, GRADIENT_ROWS = 16 };

/* An item is a block of rows of x1. */
typedef struct EuclidJob {
    Place x1, x2, out, grad, distances;
    int64_t rows1, rows2, depth;
} EuclidJob;

bool suits_euclid(const Tensor *x2, double p) {
    int64_t rows = x2->dims[x2->rank - 2], depth = x2->dims[x2->rank - 1];
    return p == 2 && (x2->dtype == DT_F32 || dtype_is_half(x2->dtype)) &&
           rows >= EUCLID_STRIP / 2 && depth >= LEAST_DEPTH && depth <= MOST_DEPTH;
}

static EuclidJob job_of(const Tensor *x1, const Tensor *x2) {
    return (EuclidJob){.x1 = x1->place,
                       .rows1 = x1->dims[x1->rank - 2],
                       .rows2 = x2->dims[x2->rank - 2],
                       .depth = x1->dims[x1->rank - 1]};
}

/* Whole strips and a cache line more, so that the rows do not all share a set of the cache. */
static int64_t padded_columns(int64_t columns) {
    return round_up(columns, EUCLID_STRIP) + 16;
}

static LooseF32 *floats_at(const Work *work, Place place, int64_t first) {
    return (LooseF32 *)work_data(work, place) + first;
}

/* `first` counts the rows of all of x1's matrices. */
static EuclidBlock block_of(const EuclidJob *job, const Work *work, int64_t item, int64_t most,
                            int64_t x2_size, int64_t *first) {
    int64_t blocks = ceil_div(job->rows1, most), matrix = item / blocks, top = item % blocks * most;
    *first = matrix * job->rows1 + top;
    return (EuclidBlock){floats_at(work, job->x1, *first * job->depth),
                         floats_at(work, job->x2, matrix * x2_size),
                         min_i64(most, job->rows1 - top), job->rows2, job->depth};
}

static Status run_distances(const void *parameters, const Work *work) {
    const EuclidJob *job = parameters;
    const int64_t stride = padded_columns(job->rows2);
    for (int64_t item = work->begin, row; item < work->end; item++) {
        EuclidBlock block = block_of(job, work, item, DISTANCE_ROWS, stride * job->depth, &row);
        EUCLID_KERNELS()->distances(&block, stride, floats_at(work, job->out, row * job->rows2));
    }
    return ACL_SUCCESS;
}

static Status run_gradients(const void *parameters, const Work *work) {
    const EuclidJob *job = parameters;
    for (int64_t item = work->begin, row; item < work->end; item++) {
        EuclidBlock block = block_of(job, work, item, GRADIENT_ROWS, job->rows2 * job->depth, &row);
        EUCLID_KERNELS()->gradients(&block, floats_at(work, job->distances, row * job->rows2),
                                    floats_at(work, job->grad, row * job->rows2),
                                    matrix_at(work, job->out, row, job->depth));
    }
    return ACL_SUCCESS;
}

Status plan_euclid_distances(Plan *plan, const Tensor *x1, const Tensor *x2, Tensor *out) {
    Tensor points, padded, result;
    TRY(stage_input(plan, x1, DT_F32, &points));
    EuclidJob job = job_of(&points, x2);
    Shape transposed = matrices_shape(x2, job.depth, padded_columns(job.rows2));
    TRY(plan_temporary(plan, &padded, DT_F32, &transposed));
    Tensor others = view_slice(&padded, padded.rank - 1, 0, job.rows2, 1);
    others = view_transposed_matrices(&others);
    TRY(plan_copy(plan, INTEGER(0), &padded));
    TRY(plan_copy(plan, x2, &others));
    TRY(stage_output(plan, out, DT_F32, &result));
    job.x2 = padded.place;
    job.out = result.place;
    TRY(STEP(plan, run_distances, job, matrix_count(x1) * ceil_div(job.rows1, DISTANCE_ROWS),
             saturating_mul(job.rows2, (job.depth + 8) * min_i64(job.rows1, DISTANCE_ROWS)),
             READS(&points), READS(&padded), WRITES(&result)));
    return plan_copy(plan, &result, out);
}

Status plan_euclid_gradient(Plan *plan, const Tensor *x1, const Tensor *x2, const Tensor *grad,
                            const Tensor *distances, Tensor *out) {
    Tensor points, others, grads, lengths, result;
    TRY(stage_input(plan, x1, DT_F32, &points));
    TRY(stage_input(plan, x2, DT_F32, &others));
    TRY(stage_input(plan, grad, DT_F32, &grads));
    TRY(stage_input(plan, distances, DT_F32, &lengths));
    TRY(stage_output(plan, out, DT_F64, &result));
    EuclidJob job = job_of(&points, x2);
    job.x2 = others.place;
    job.grad = grads.place;
    job.distances = lengths.place;
    job.out = result.place;
    TRY(STEP(plan, run_gradients, job, matrix_count(x1) * ceil_div(job.rows1, GRADIENT_ROWS),
             saturating_mul(job.rows2, (job.depth + 16) * min_i64(job.rows1, GRADIENT_ROWS)),
             READS(&points), READS(&others), READS(&grads), READS(&lengths), WRITES(&result)));
    return plan_copy(plan, &result, out);
}
