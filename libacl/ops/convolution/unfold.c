/* Windows of an image, written out as columns, and columns summed back into an image. */
#include "engines/lines/lines.h"
#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "ops/resampling/kernels.h"
#include "plan/arguments.h"
#include "plans_convolution.h"

#include <string.h>

typedef struct UnfoldAxis {
    int64_t in, out, kernel, dilation, padding, stride;
} UnfoldAxis;

/* An item is one row of the result: one tap of the kernel, on one channel. */
typedef struct Unfold {
    Place from, to;
    UnfoldAxis down, across;
    int size;
    CopyTile *copy;
    const ResampleKernels *sums;
} Unfold;

/* The `count` windows from `first` whose tap is inside the image, where it starts at `source`. */
typedef struct Inside {
    int64_t first, count, source;
} Inside;

static Inside inside(const UnfoldAxis *axis, int64_t tap) {
    int64_t start = tap * axis->dilation - axis->padding;
    int64_t first = ceil_div(max_i64(-start, 0), axis->stride);
    int64_t end = min_i64(ceil_div(max_i64(axis->in - start, 0), axis->stride), axis->out);
    return (Inside){first, end - first, start + first * axis->stride};
}

static Status run_unfold(const void *parameters, const Work *work) {
    const Unfold *job = parameters;
    const UnfoldAxis *down = &job->down, *across = &job->across;
    int64_t size = job->size, from_row = across->in * size, to_row = across->out * size;
    for (int64_t item = work->begin; item < work->end; item++) {
        Inside rows = inside(down, item / across->kernel % down->kernel);
        Inside columns = inside(across, item % across->kernel);
        char *to = (char *)work_data(work, job->to) + item * down->out * to_row;
        if (rows.count < down->out || columns.count < across->out) {
            memset(to, 0, (size_t)(down->out * to_row));
        }
        if (rows.count > 0 && columns.count > 0) {
            int64_t row = item / across->kernel / down->kernel * down->in + rows.source;
            job->copy(rows.count, columns.count, to + rows.first * to_row + columns.first * size,
                      to_row, size,
                      (char *)work_data(work, job->from) + row * from_row + columns.source * size,
                      min_i64(down->stride, down->in) * from_row, across->stride * size);
        }
    }
    return ACL_SUCCESS;
}

/* Here an item is one channel of the image. */
static Status run_fold(const void *parameters, const Work *work) {
    const Unfold *job = parameters;
    const UnfoldAxis *down = &job->down, *across = &job->across;
    int64_t size = job->size, from_row = across->out * size, to_row = across->in * size;
    int64_t taps = down->kernel * across->kernel;
    for (int64_t item = work->begin; item < work->end; item++) {
        char *to = (char *)work_data(work, job->to) + item * down->in * to_row;
        memset(to, 0, (size_t)(down->in * to_row));
        for (int64_t tap = 0; tap < taps; tap++) {
            Inside rows = inside(down, tap / across->kernel);
            Inside columns = inside(across, tap % across->kernel);
            const char *from =
                (char *)work_data(work, job->from) + (item * taps + tap) * down->out * from_row;
            for (int64_t row = 0; columns.count > 0 && row < rows.count; row++) {
                job->sums->add_spaced(
                    to + (rows.source + row * down->stride) * to_row + columns.source * size,
                    across->stride, from + (rows.first + row) * from_row + columns.first * size,
                    columns.count);
            }
        }
    }
    return ACL_SUCCESS;
}

static Status read_pair(IntArray list, const char *name, int64_t least, int64_t *down,
                        int64_t *across) {
    if (list.count != 2 || min_i64(list.values[0], list.values[1]) < least ||
        max_i64(list.values[0], list.values[1]) > INT32_MAX) {
        return INVALID_ARGUMENT(name, "is %s; give it 2 entries, each from %" PRId64 " to %d",
                                DIMS_TEXT(list.values, list.count), least, INT32_MAX);
    }
    *down = list.values[0];
    *across = list.values[1];
    return ACL_SUCCESS;
}

static Status count_windows(int64_t length, UnfoldAxis *axis) {
    int64_t room = length + 2 * axis->padding - (axis->kernel - 1) * axis->dilation - 1;
    if (room < 0) {
        return INVALID("kernelSize is %" PRId64 " and dilation is %" PRId64 ", too wide for an "
                       "axis of length %" PRId64 "; use a smaller window or more padding",
                       axis->kernel, axis->dilation, length);
    }
    axis->in = length;
    axis->out = room / axis->stride + 1;
    return ACL_SUCCESS;
}

static Status read_windows(const int64_t *image, IntArray kernel_size, IntArray dilation,
                           IntArray padding, IntArray stride, Unfold *job) {
    UnfoldAxis *down = &job->down, *across = &job->across;
    TRY(read_pair(kernel_size, "kernelSize", 1, &down->kernel, &across->kernel));
    TRY(read_pair(dilation, "dilation", 1, &down->dilation, &across->dilation));
    TRY(read_pair(padding, "padding", 0, &down->padding, &across->padding));
    TRY(read_pair(stride, "stride", 1, &down->stride, &across->stride));
    TRY(count_windows(image[0], down));
    return count_windows(image[1], across);
}

Status plan_im2col(Plan *plan, const Im2colArguments *args) {
    const Tensor *self = args->self;
    Unfold job = {.size = dtype_size(self->dtype)};
    UnfoldAxis *down = &job.down, *across = &job.across;
    TRY(require_rank(self, 3, 4));
    TRY(read_windows(self->dims + self->rank - 2, args->kernel_size, args->dilation, args->padding,
                     args->stride, &job));

    Shape shape = self->shape;
    int last = --shape.rank - 1;
    shape.dims[last - 1] = saturating_mul(shape.dims[last - 1], down->kernel * across->kernel);
    shape.dims[last] = saturating_mul(down->out, across->out);
    TRY(plan_output(plan, args->out, self->dtype, &shape));
    Tensor from, to;
    TRY(stage_input(plan, self, self->dtype, &from));
    TRY(stage_output(plan, args->out, self->dtype, &to));
    job.from = from.place;
    job.to = to.place;
    job.copy = COPY_KERNELS()->tile[__builtin_ctz((unsigned)job.size)];
    TRY(STEP(plan, run_unfold, job, shape_product(&shape, 0, last),
             2 * shape.dims[last] * job.size + 64, READS(&from), WRITES(&to)));
    return plan_copy(plan, &to, args->out);
}

Status plan_im2col_backward(Plan *plan, const Im2colBackwardArguments *args) {
    const Tensor *grad_output = args->grad_output;
    Tensor *out = args->out;
    DType dtype = line_real_dtype(grad_output->dtype);
    Unfold job = {.size = dtype_size(dtype), .sums = RESAMPLE_KERNELS(dtype)};
    int64_t image[2];
    TRY(require_rank(grad_output, 2, 3));
    TRY(read_pair(args->input_size, "inputSize", 0, &image[0], &image[1]));
    TRY(read_windows(image, args->kernel_size, args->dilation, args->padding, args->stride, &job));
    int64_t taps = job.down.kernel * job.across.kernel;
    int64_t windows = saturating_mul(job.down.out, job.across.out);
    Shape shape = grad_output->shape;
    int last = shape.rank++ - 1;
    if (shape.dims[last - 1] % taps != 0 || shape.dims[last] != windows) {
        return INVALID("gradOutput has the shape %s; give it a multiple of %" PRId64
                       " rows, and %" PRId64 " columns",
                       SHAPE_TEXT(&grad_output->shape), taps, windows);
    }
    shape.dims[last - 1] /= taps;
    shape.dims[last] = image[0];
    shape.dims[last + 1] = image[1];
    TRY(plan_output(plan, out, grad_output->dtype, &shape));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    Tensor from, to;
    TRY(stage_input(plan, grad_output, dtype, &from));
    TRY(stage_output(plan, out, dtype, &to));
    job.from = from.place;
    job.to = to.place;
    TRY(STEP(plan, run_fold, job, shape_product(&shape, 0, last),
             (2 * taps * windows + image[0] * image[1]) * job.size, READS(&from), WRITES(&to)));
    return plan_copy(plan, &to, out);
}
