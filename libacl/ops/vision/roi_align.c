/* ROIAlign. A bin's samples are a grid, so their weights are summed for each axis by itself. */
#include "engines/map/stage.h"
#include "ops/vision/tap_kernels.h"
#include "plan/arguments.h"
#include "plans_vision.h"
#include "tensor/view.h"

#include <math.h>

enum { MOST_SAMPLES = 1024, CHANNEL_BLOCK = 64 };
enum { END_INCLUDED = 1, END_HALF_PIXEL = 2, END_LAST = 3 };

typedef struct Aligning {
    Place features, rois, bins; /* with channels last */
    int64_t images, channels, roi_count;
    int64_t lengths[2], pooled[2]; /* along y and x */
    int64_t samples, end_mode;
    double scale;
} Aligning;

/* Taps come in order, so one that is there already is among the last two. */
static int64_t add_tap(Tap *taps, int64_t count, int64_t offset, double weight) {
    for (int64_t i = max_i64(count - 2, 0); i < count; i++) {
        if (taps[i].offset == offset) {
            taps[i].weight += (float)weight;
            return count;
        }
    }
    taps[count] = (Tap){offset, (float)weight};
    return count + 1;
}

/* Gives how many taps one bin has along an axis, which is at most its length. */
static int64_t find_taps(const Aligning *job, const LooseF32 *roi, int axis, int64_t bin,
                         Tap *taps) {
    const int64_t length = job->lengths[axis];
    const int64_t pitch = job->channels * (axis == 0 ? job->lengths[1] : 1);
    double start = roi[2 - axis] * job->scale;
    double size = ((double)roi[4 - axis] + (job->end_mode == END_INCLUDED)) * job->scale - start;
    if (job->end_mode >= END_HALF_PIXEL) {
        start -= 0.5;
    } else if (size < 1) {
        size = 1;
    }
    size /= (double)job->pooled[axis];
    double samples = job->samples > 0 ? (double)job->samples : ceil(size);
    start += size * (double)bin + fmin(size, 0);
    double step = fabs(size) / samples, first = 0;
    if (!(samples > 0) || !isfinite(start + step)) {
        return 0;
    }
    /* Samples more than a pixel outside give 0. With this skip, a huge box costs no more. */
    int64_t most = job->samples, count = 0;
    if (job->samples == 0) {
        first = fmax(floor((-1 - start) / step) - 1, 0);
        most = (int64_t)fmax(fmin(samples - first, 2 * (double)length + 8), 0);
    }
    for (int64_t i = 0; i < most; i++) {
        double at = start + (first + (double)i + 0.5) * step;
        if (at < -1 || at > (double)length) {
            continue;
        }
        int64_t low = min_i64((int64_t)at, length - 1);
        double beyond = at < 0 || low == length - 1 ? 0 : at - (double)low;
        low = max_i64(low, 0);
        count = add_tap(taps, count, low * pitch, (1 - beyond) / samples);
        if (beyond > 0) {
            count = add_tap(taps, count, (low + 1) * pitch, beyond / samples);
        }
    }
    return count;
}

static Status read_image(const Aligning *job, const LooseF32 *rois, int64_t roi, int64_t *image) {
    double given = rois[5 * roi];
    if (!(given >= 0 && given < (double)job->images)) {
        return KERNEL_FAULT("row %" PRId64
                            " of rois names the image %g; use one from 0 to below %" PRId64,
                            roi, given, job->images);
    }
    *image = (int64_t)given;
    return ACL_SUCCESS;
}

/* One row of a region's bins, for some channels. It reads `image`, or else adds to it. */
static void align_row(const Aligning *job, const Work *work, int64_t roi, int64_t row,
                      int64_t image, int64_t first_channel, int64_t channels, bool is_forward) {
    const LooseF32 *box = (const LooseF32 *)work_data(work, job->rois) + 5 * roi;
    LooseF32 *features = work_data(work, job->features), *bin = work_data(work, job->bins);
    features += image * job->lengths[0] * job->lengths[1] * job->channels + first_channel;
    bin += (roi * job->pooled[0] + row) * job->pooled[1] * job->channels + first_channel;
    Tap *rows = work->scratch, *columns = rows + job->lengths[0];
    Taps taps = {rows, columns, find_taps(job, box, 0, row, rows), 0, channels};
    const TapKernels *kernels = TAP_KERNELS();
    for (int64_t column = 0; column < job->pooled[1]; column++, bin += job->channels) {
        taps.column_count = find_taps(job, box, 1, column, columns);
        if (is_forward) {
            kernels->gather(&taps, features, bin);
        } else {
            kernels->scatter(&taps, bin, features);
        }
    }
}

/* An item is a row of bins. */
static Status run_aligning(const void *parameters, const Work *work) {
    const Aligning *job = parameters;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t roi = item / job->pooled[0], image = 0;
        TRY(read_image(job, work_data(work, job->rois), roi, &image));
        align_row(job, work, roi, item % job->pooled[0], image, 0, job->channels, true);
    }
    return ACL_SUCCESS;
}

/* An item is a block of channels, so no two add to one element. */
static Status run_spreading(const void *parameters, const Work *work) {
    const Aligning *job = parameters;
    int64_t first = work->begin * CHANNEL_BLOCK;
    int64_t channels = min_i64(work->end * CHANNEL_BLOCK, job->channels) - first;
    for (int64_t roi = 0, image = 0; roi < job->roi_count; roi++) {
        TRY(read_image(job, work_data(work, job->rois), roi, &image));
        for (int64_t row = 0; row < job->pooled[0]; row++) {
            align_row(job, work, roi, row, image, first, channels, false);
        }
    }
    return ACL_SUCCESS;
}

static Status read_aligning(const RoiAlignArguments *args, const Tensor *features,
                            const Tensor *bins, Aligning *job) {
    TRY(require_rank(features, 4, 4));
    TRY(require_rank(bins, 4, 4));
    TRY(require_rank(args->rois, 2, 2));
    const int64_t *dims = features->dims, count = args->rois->dims[0];
    TRY(require_shape(args->rois, SHAPE(count, 5)));
    TRY(require_shape(features, SHAPE(dims[0], dims[1], max_i64(dims[2], 1), max_i64(dims[3], 1))));
    if (args->sample_num > MOST_SAMPLES) {
        return INVALID_ARGUMENT("sample_num", "is %" PRId64 "; use at most %d", args->sample_num,
                                MOST_SAMPLES);
    }
    if (args->roi_end_mode < 0 || args->roi_end_mode > END_LAST) {
        return INVALID_ARGUMENT("roi_end_mode", "is %" PRId64 "; use 0 to 3", args->roi_end_mode);
    }
    /* torch_npu's ROIAlign module exchanges the two for the gradient. */
    bool is_swapped = bins == args->ydiff && bins->dims[2] != args->pooled_height;
    int64_t height = is_swapped ? args->pooled_width : args->pooled_height;
    int64_t width = is_swapped ? args->pooled_height : args->pooled_width;
    *job = (Aligning){.images = dims[0],
                      .channels = dims[1],
                      .roi_count = count,
                      .lengths = {dims[2], dims[3]},
                      .pooled = {height, width},
                      .samples = max_i64(args->sample_num, 0),
                      .end_mode = args->roi_end_mode,
                      .scale = args->spatial_scale};
    return require_shape(bins, SHAPE(count, dims[1], height, width));
}

static Status plan_aligning(Plan *plan, const RoiAlignArguments *args, const Tensor *input,
                            bool is_forward) {
    Aligning job;
    TRY(read_aligning(args, is_forward ? input : args->y, is_forward ? args->y : input, &job));
    if (tensor_count(input) == 0 && !is_forward) {
        return plan_copy(plan, INTEGER(0), args->y);
    }
    Tensor from = view_move_axis(input, 1, 3), y = view_move_axis(args->y, 1, 3), rois, to;
    TRY(stage_input(plan, &from, DT_F32, &from));
    TRY(stage_input(plan, args->rois, DT_F32, &rois));
    TRY(stage_output(plan, &y, DT_F32, &to));
    job.features = is_forward ? from.place : to.place;
    job.bins = is_forward ? to.place : from.place;
    job.rois = rois.place;
    int64_t scratch = saturating_mul(job.lengths[0] + job.lengths[1], sizeof(Tap));
    if (is_forward) {
        TRY(STEP(plan, run_aligning, job, job.roi_count * job.pooled[0],
                 saturating_mul(job.pooled[1], 256 + 32 * job.channels), READS(&from), READS(&rois),
                 WRITES(&to), PER_THREAD(scratch)));
    } else {
        TRY(plan_copy(plan, INTEGER(0), &to));
        TRY(STEP(plan, run_spreading, job, ceil_div(job.channels, CHANNEL_BLOCK),
                 saturating_mul(tensor_count(&from) / job.channels, (int64_t)32 * CHANNEL_BLOCK),
                 READS(&from), READS(&rois), UPDATES(&to), PER_THREAD(scratch)));
    }
    return plan_copy(plan, &to, &y);
}

Status plan_roi_align(Plan *plan, const RoiAlignArguments *args) {
    return plan_aligning(plan, args, args->features, true);
}

Status plan_roi_align_grad(Plan *plan, const RoiAlignArguments *args) {
    Shape shape;
    TRY(read_shape(args->xdiff_shape, DT_F32, "xdiff_shape", &shape));
    TRY(plan_output(plan, args->y, DT_F32, &shape));
    return plan_aligning(plan, args, args->ydiff, false);
}
