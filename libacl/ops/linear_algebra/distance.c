/* Distances between rows, from their differences: near points lose no digits. They are summed in
 * float64, but for those that euclid.h takes. */
#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/linear_algebra/distance_kernels.h"
#include "ops/linear_algebra/euclid.h"
#include "ops/linear_algebra/matrices.h"
#include "plan/arguments.h"
#include "plans_linear_algebra.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

enum { BLOCK_ROWS = 32, PART_MATRICES = 1024, MOST_PARTS = 16 };
enum { GRADIENT_ROWS = 8, BATCH_ELEMENTS = 2560 };

typedef struct Pairs {
    Place x1, x2, out, grad, distances;
    int64_t rows1, rows2, depth;
    double p;
    bool is_condensed; /* only the pairs above the diagonal, one after another */
    bool is_narrow;    /* the matrices that have an element for each pair are float32 */
} Pairs;

/* Whole strips and a cache line more, so that the rows do not all share a set of the cache.
 * Rows shorter than a strip are not padded: its spare lanes run on into the next ones. */
static int64_t padded_length(int64_t length) {
    return length < DISTANCE_STRIP ? length : round_up(length, DISTANCE_STRIP) + 8;
}

static void store_distances(const Pairs *job, char *out, int64_t at, const double *strip,
                            int64_t count) {
    if (!job->is_narrow) {
        memcpy(out + at * sizeof *strip, strip, (size_t)count * sizeof *strip);
        return;
    }
    CONVERT_KERNELS()->convert[DT_F64][DT_F32](count, out + at * sizeof(float),
                                               (const void *[]){strip});
}

/* An item is a block of rows of x1. x2 is transposed, and padded. */
static Status measure(const void *parameters, const Work *work) {
    const Pairs *job = parameters;
    const DistanceKernels *kernels = DISTANCE_KERNELS();
    int64_t rows1 = job->rows1, rows2 = job->rows2, depth = job->depth;
    int64_t blocks = ceil_div(rows1, BLOCK_ROWS), stride = padded_length(rows2);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t matrix = item / blocks, top = item % blocks * BLOCK_ROWS;
        const Real *x1 = matrix_at(work, job->x1, matrix, rows1 * depth);
        const Real *x2 = matrix_at(work, job->x2, matrix, stride * depth);
        char *out = work_data(work, job->out);
        for (int64_t left = 0; left < rows2; left += DISTANCE_STRIP) {
            int64_t end = min_i64(left + DISTANCE_STRIP, rows2);
            for (int64_t row = top; row < min_i64(top + BLOCK_ROWS, rows1); row++) {
                int64_t first = job->is_condensed ? max_i64(left, row + 1) : left;
                int64_t skipped = job->is_condensed ? (row + 1) * (row + 2) / 2 : 0;
                if (first < end) {
                    double strip[DISTANCE_STRIP];
                    kernels->distances(x1 + row * depth, x2 + left, stride, depth, job->p, strip);
                    store_distances(job, out, (matrix * rows1 + row) * rows2 + first - skipped,
                                    strip + (first - left), end - first);
                }
            }
        }
    }
    return ACL_SUCCESS;
}

/* `count` elements of a matrix of pairs: where they lie, or else widened in `buffer`. */
static const Real *read_batch(const Pairs *job, const void *matrix, int64_t at, int64_t count,
                              double *buffer) {
    if (!job->is_narrow) {
        return (const Real *)matrix + at;
    }
    const void *from = (const char *)matrix + at * sizeof(float);
    CONVERT_KERNELS()->convert[DT_F32][DT_F64](count, buffer, &from);
    return buffer;
}

/* An item is a block of rows of x1, which share each batch of x2's while it is in the cache. */
static Status differentiate(const void *parameters, const Work *work) {
    const Pairs *job = parameters;
    int64_t rows1 = job->rows1, rows2 = job->rows2, depth = job->depth;
    int64_t blocks = ceil_div(rows1, GRADIENT_ROWS);
    int64_t batch = min_i64(round_up(BATCH_ELEMENTS / depth + 1, 16), DISTANCE_BATCH);
    const void *distances = work_data(work, job->distances), *grads = work_data(work, job->grad);
    double buffers[2][DISTANCE_BATCH];
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t matrix = item / blocks, top = matrix * rows1 + item % blocks * GRADIENT_ROWS;
        int64_t end = min_i64(top + GRADIENT_ROWS, (matrix + 1) * rows1);
        const Real *x2 = matrix_at(work, job->x2, matrix, rows2 * depth);
        memset(matrix_at(work, job->out, top, depth), 0,
               (size_t)((end - top) * depth) * sizeof *x2);
        for (int64_t first = 0; first < rows2; first += batch) {
            for (int64_t row = top; row < end; row++) {
                int64_t count = min_i64(batch, rows2 - first), at = row * rows2 + first;
                Spokes spokes = {.point = matrix_at(work, job->x1, row, depth),
                                 .others = x2 + first * depth,
                                 .distances = read_batch(job, distances, at, count, buffers[0]),
                                 .grads = read_batch(job, grads, at, count, buffers[1]),
                                 .count = count,
                                 .depth = depth};
                DISTANCE_KERNELS()->add_gradients(&spokes, job->p,
                                                  matrix_at(work, job->out, row, depth));
            }
        }
    }
    return ACL_SUCCESS;
}

/* Sets the sizes of `job`, and gives x1 and x2 with their batch axes broadcast. */
static Status read_pairs(const Tensor *x1, const Tensor *x2, double p, Pairs *job, Tensor *first,
                         Tensor *second) {
    TRY(require_rank(x1, 2, MAX_RANK));
    TRY(require_rank(x2, 2, MAX_RANK));
    if (!(p >= 0)) {
        return INVALID_ARGUMENT("p", "is %g; give an order of 0 or more", p);
    }
    *job = (Pairs){.rows1 = x1->dims[x1->rank - 2],
                   .rows2 = x2->dims[x2->rank - 2],
                   .depth = x1->dims[x1->rank - 1],
                   .p = p};
    Shape shape = matrices_shape(x1, job->rows2, job->depth);
    if (x2->dims[x2->rank - 1] != job->depth || !shape_broadcast(&shape, &x2->shape)) {
        return INVALID("x1 has the shape %s and x2 has %s; give them rows of one length, and batch "
                       "axes that broadcast",
                       SHAPE_TEXT(&x1->shape), SHAPE_TEXT(&x2->shape));
    }
    TRY(dims_validate(shape.dims, (uint64_t)shape.rank, sizeof(double), "x2, broadcast,"));
    *second = view_expand(x2, &shape);
    shape.dims[shape.rank - 2] = job->rows1;
    TRY(dims_validate(shape.dims, (uint64_t)shape.rank, sizeof(double), "x1, broadcast,"));
    *first = view_expand(x1, &shape);
    return ACL_SUCCESS;
}

static Status stage_reals(Plan *plan, const Tensor *input, Place *place) {
    Tensor staged;
    TRY(stage_input(plan, input, DT_F64, &staged));
    *place = staged.place;
    return ACL_SUCCESS;
}

static Status plan_distances(Plan *plan, Pairs job, const Tensor *x1, const Tensor *x2,
                             const Shape *shape, Tensor *out) {
    TRY(plan_output(plan, out, x1->dtype, shape));
    if (tensor_count(out) == 0 || job.depth == 0) {
        return plan_copy(plan, INTEGER(0), out);
    }
    if (!job.is_condensed && suits_euclid(x2, job.p)) {
        return plan_euclid_distances(plan, x1, x2, out);
    }
    int64_t stride = padded_length(job.rows2);
    int64_t elements = saturating_mul(matrix_count(x2) * job.depth, stride);
    Tensor padded, result;
    TRY(plan_temporary(plan, &padded, DT_F64, SHAPE(saturating_add(elements, DISTANCE_STRIP))));
    Shape transposed = matrices_shape(x2, job.depth, stride);
    Tensor points = padded;
    tensor_set_shape(&points, &transposed);
    points = view_slice(&points, points.rank - 1, 0, job.rows2, 1);
    points = view_transposed_matrices(&points);
    TRY(plan_copy(plan, INTEGER(0), &padded));
    TRY(plan_copy(plan, x2, &points));
    TRY(stage_reals(plan, x1, &job.x1));
    job.is_narrow = out->dtype == DT_F32;
    TRY(stage_output(plan, out, job.is_narrow ? DT_F32 : DT_F64, &result));
    job.x2 = padded.place;
    job.out = result.place;
    TRY(STEP(plan, measure, job, matrix_count(x1) * ceil_div(job.rows1, BLOCK_ROWS),
             saturating_mul(job.rows2 * (job.depth + 8), 2 * min_i64(job.rows1, BLOCK_ROWS)),
             READS(job.x1), READS(&padded), WRITES(&result)));
    return plan_copy(plan, &result, out);
}

Status plan_cdist(Plan *plan, const CdistArguments *args) {
    if (args->compute_mode < 0 || args->compute_mode > 2) {
        return INVALID("computeMode is %" PRId64 "; use 0, 1 or 2", args->compute_mode);
    }
    Pairs job;
    Tensor first, second;
    TRY(read_pairs(args->x1, args->x2, args->p, &job, &first, &second));
    Shape shape = matrices_shape(&first, job.rows1, job.rows2);
    int64_t parts = min_i64(matrix_count(&first) / PART_MATRICES, MOST_PARTS);
    if (parts < 2) {
        return plan_distances(plan, job, &first, &second, &shape, args->out);
    }
    /* The parts of a large batch take turns with the room for their float64 copies. */
    TRY(plan_output(plan, args->out, first.dtype, &shape));
    int axis = 0;
    for (int other = 1; other < shape.rank - 2; other++) {
        axis = shape.dims[other] > shape.dims[axis] ? other : axis;
    }
    int64_t length = shape.dims[axis], each = ceil_div(length, parts);
    for (int64_t at = 0; at < length; at += each) {
        int64_t count = min_i64(each, length - at);
        Tensor x1 = view_slice(&first, axis, at, count, 1);
        Tensor x2 = view_slice(&second, axis, at, count, 1);
        Tensor out = view_slice(args->out, axis, at, count, 1);
        TRY(plan_distances(plan, job, &x1, &x2, &out.shape, &out));
    }
    return ACL_SUCCESS;
}

Status plan_pdist(Plan *plan, const PdistArguments *args) {
    const Tensor *self = args->self;
    Pairs job;
    Tensor first, second;
    TRY(require_rank(self, 2, 2));
    TRY(read_pairs(self, self, args->p, &job, &first, &second));
    job.is_condensed = true;
    int64_t count = saturating_mul(job.rows1, max_i64(job.rows1 - 1, 0)) / 2;
    return plan_distances(plan, job, self, self, SHAPE(count), args->out);
}

Status plan_cdist_backward(Plan *plan, const CdistBackwardArguments *args) {
    Tensor *out = args->out;
    Pairs job;
    Tensor first, second, grad, distances, result;
    TRY(read_pairs(args->x1, args->x2, args->p == -1 ? INFINITY : args->p, &job, &first, &second));
    Shape shape = matrices_shape(&first, job.rows1, job.rows2);
    TRY(require_shape(args->grad, &shape));
    TRY(require_shape(args->cdist, &shape));
    TRY(plan_output(plan, out, args->x1->dtype, &first.shape));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    if (suits_euclid(&second, job.p)) {
        return plan_euclid_gradient(plan, &first, &second, args->grad, args->cdist, out);
    }
    TRY(stage_reals(plan, &first, &job.x1));
    TRY(stage_reals(plan, &second, &job.x2));
    job.is_narrow = args->grad->dtype == DT_F32 && args->cdist->dtype == DT_F32;
    TRY(stage_input(plan, args->grad, job.is_narrow ? DT_F32 : DT_F64, &grad));
    TRY(stage_input(plan, args->cdist, grad.dtype, &distances));
    job.grad = grad.place;
    job.distances = distances.place;
    TRY(stage_output(plan, out, DT_F64, &result));
    job.out = result.place;
    TRY(STEP(plan, differentiate, job, matrix_count(&first) * ceil_div(job.rows1, GRADIENT_ROWS),
             saturating_mul(job.rows2, min_i64(job.rows1, GRADIENT_ROWS) * (job.depth + 32)),
             READS(job.x1), READS(job.x2), READS(job.grad), READS(job.distances), WRITES(&result)));
    return plan_copy(plan, &result, out);
}

Status plan_single_cdist_grad(Plan *plan, const SingleCdistGradArguments *args) {
    const Tensor *x1 = args->x1;
    TRY(require_rank(x1, 3, MAX_RANK));
    TRY(require_rank(args->y, 2, x1->rank - 1));
    TRY(require_shape(args->grad, &x1->shape));
    TRY(require_shape(args->x2, &x1->shape));
    TRY(require_shape(args->cdist, &x1->shape));
    if (tensor_count(x1) == 0) {
        return plan_copy(plan, INTEGER(0), args->y);
    }
    int last = x1->rank - 1;
    Tensor grads = view_select(args->grad, last, 0), distances = view_select(args->cdist, last, 0);
    Tensor first = view_select(x1, last - 1, 0), second = view_select(args->x2, last - 2, 0);
    Tensor each = TEMPORARY_OF(DT_F64), total = *args->y;
    TRY(plan_cdist_backward(plan, &(CdistBackwardArguments){.grad = &grads,
                                                            .x1 = &first,
                                                            .x2 = &second,
                                                            .cdist = &distances,
                                                            .p = args->p,
                                                            .out = &each}));
    while (total.rank < each.rank) {
        total = view_unsqueeze(&total, 0);
    }
    unsigned axes = 0;
    for (int axis = 0; axis < each.rank - 2; axis++) {
        axes |= total.dims[axis] == 1 ? AXIS(axis) : 0;
    }
    return plan_sum_axes(plan, &each, axes, true, &total);
}
