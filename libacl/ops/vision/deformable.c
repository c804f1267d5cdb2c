/* The sampling of a deformable convolution. */
#include "engines/map/stage.h"
#include "ops/vision/tap_kernels.h"
#include "plan/arguments.h"
#include "plans_vision.h"

#include <math.h>
#include <string.h>

enum { CHANNEL_BLOCK = 64, LARGEST_STEP = INT32_MAX };

typedef struct DeformAxis {
    int64_t length, windows, taps, stride, dilation, pad, pitch;
} DeformAxis;

/* A pixel is one of the result: a tap of a window. */
typedef struct Deforming {
    Place x, offsets, pixels, grad_offsets;
    DeformAxis axes[2]; /* y and x */
    int64_t groups, channels, image_pixels;
} Deforming;

/* What one group of one pixel reads. */
typedef struct Sample {
    Tap taps[2][2], slopes[2][2]; /* by axis; slopes are the weights' derivatives by the move */
    int64_t counts[2];
    int64_t image, pixel;     /* where the group's channels start, in x and in the result */
    int64_t moves[2], weight; /* places in offsets */
} Sample;

static void find_taps(const DeformAxis *axis, int64_t index, float move, int which,
                      Sample *sample) {
    int64_t start = index / axis->taps * axis->stride - axis->pad;
    double at = (float)(start + index % axis->taps * axis->dilation) + move, low = floor(at);
    int64_t count = 0;
    for (int side = 0; side < 2 && at > -1; side++) {
        if (low + side >= 0 && low + side < (double)axis->length) {
            int64_t offset = ((int64_t)low + side) * axis->pitch;
            sample->taps[which][count] =
                (Tap){offset, (float)(side == 0 ? 1 - (at - low) : at - low)};
            sample->slopes[which][count++] = (Tap){offset, side == 0 ? -1 : 1};
        }
    }
    sample->counts[which] = count;
}

static void find_sample(const Deforming *job, const LooseF32 *offsets, int64_t pixel, int64_t group,
                        Sample *sample) {
    const DeformAxis *y = &job->axes[0], *x = &job->axes[1];
    int64_t image = pixel / job->image_pixels, width = x->windows * x->taps;
    int64_t row = pixel % job->image_pixels / width, column = pixel % width;
    int64_t window = (image * y->windows + row / y->taps) * x->windows + column / x->taps;
    int64_t third = job->groups * y->taps * x->taps;
    int64_t tap = (group * y->taps + row % y->taps) * x->taps + column % x->taps;
    sample->moves[1] = 3 * third * window + tap;
    sample->moves[0] = sample->moves[1] + third;
    sample->weight = sample->moves[0] + third;
    sample->image = image * y->length * y->pitch + group * job->channels;
    sample->pixel = (pixel * job->groups + group) * job->channels;
    find_taps(y, row, offsets[sample->moves[0]], 0, sample);
    find_taps(x, column, offsets[sample->moves[1]], 1, sample);
}

/* Folds the sample's own weight into its taps. */
static Taps weighted_taps(Sample *sample, const LooseF32 *offsets, int64_t channels) {
    for (int64_t i = 0; i < sample->counts[0]; i++) {
        sample->taps[0][i].weight *= offsets[sample->weight];
    }
    return (Taps){sample->taps[0], sample->taps[1], sample->counts[0], sample->counts[1], channels};
}

/* An item is a group of a pixel. */
static Status run_sampling(const void *parameters, const Work *work) {
    const Deforming *job = parameters;
    const LooseF32 *x = work_data(work, job->x), *offsets = work_data(work, job->offsets);
    LooseF32 *pixels = work_data(work, job->pixels);
    const TapKernels *kernels = TAP_KERNELS();
    for (int64_t item = work->begin; item < work->end; item++) {
        Sample sample;
        find_sample(job, offsets, item / job->groups, item % job->groups, &sample);
        Taps taps = weighted_taps(&sample, offsets, job->channels);
        kernels->gather(&taps, x + sample.image, pixels + sample.pixel);
    }
    return ACL_SUCCESS;
}

/* An item is a group of a pixel. */
static Status run_offset_gradients(const void *parameters, const Work *work) {
    const Deforming *job = parameters;
    const LooseF32 *x = work_data(work, job->x), *offsets = work_data(work, job->offsets);
    const LooseF32 *pixels = work_data(work, job->pixels);
    LooseF32 *out = work_data(work, job->grad_offsets);
    const TapKernels *kernels = TAP_KERNELS();
    for (int64_t item = work->begin; item < work->end; item++) {
        Sample s;
        find_sample(job, offsets, item / job->groups, item % job->groups, &s);
        Taps taps = {s.taps[0], s.taps[1], s.counts[0], s.counts[1], job->channels};
        out[s.weight] = kernels->dot(&taps, x + s.image, pixels + s.pixel);
        for (int axis = 0; axis < 2; axis++) {
            taps.rows = axis == 0 ? s.slopes[0] : s.taps[0];
            taps.columns = axis == 1 ? s.slopes[1] : s.taps[1];
            out[s.moves[axis]] =
                offsets[s.weight] * kernels->dot(&taps, x + s.image, pixels + s.pixel);
        }
    }
    return ACL_SUCCESS;
}

/* An item is a block of a group's channels in one image, so no two add to one element. */
static Status run_spreading(const void *parameters, const Work *work) {
    const Deforming *job = parameters;
    const LooseF32 *offsets = work_data(work, job->offsets), *pixels = work_data(work, job->pixels);
    LooseF32 *x = work_data(work, job->x);
    const TapKernels *kernels = TAP_KERNELS();
    const int64_t blocks = ceil_div(job->channels, CHANNEL_BLOCK);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t first = item % blocks * CHANNEL_BLOCK, group = item / blocks % job->groups;
        int64_t image = item / blocks / job->groups;
        for (int64_t i = 0; i < job->image_pixels; i++) {
            Sample sample;
            find_sample(job, offsets, image * job->image_pixels + i, group, &sample);
            Taps taps =
                weighted_taps(&sample, offsets, min_i64(job->channels - first, CHANNEL_BLOCK));
            kernels->scatter(&taps, pixels + sample.pixel + first, x + sample.image + first);
        }
    }
    return ACL_SUCCESS;
}

static Status require_steps(IntArray given, int count, int lowest, const char *name) {
    bool is_valid = given.count == count;
    for (int i = 0; is_valid && i < count; i++) {
        is_valid = given.values[i] >= lowest && given.values[i] <= LARGEST_STEP;
    }
    return is_valid ? ACL_SUCCESS
                    : INVALID_ARGUMENT(name, "is %s; give %d numbers from %d to %d",
                                       DIMS_TEXT(given.values, given.count), count, lowest,
                                       LARGEST_STEP);
}

static Status read_deforming(const DeformArguments *args, const Tensor *pixels, Deforming *job) {
    if (strcmp(args->data_format, "NHWC") != 0) {
        return INVALID_ARGUMENT("data_format", "is \"%.40s\"; use NHWC", args->data_format);
    }
    TRY(require_supported(args->modulated, true, "modulated"));
    TRY(require_steps(args->ksize, 2, 1, "ksize"));
    TRY(require_steps(args->strides, 4, 1, "strides"));
    TRY(require_steps(args->dilations, 4, 1, "dilations"));
    TRY(require_steps(args->pads, 4, 0, "pads"));
    TRY(require_rank(args->x, 4, 4));
    const int64_t *dims = args->x->dims, groups = args->deformable_groups;
    if (groups < 1 || dims[3] % groups != 0) {
        return INVALID_ARGUMENT("deformable_groups",
                                "is %" PRId64 "; give a divisor of x's %" PRId64 " channels",
                                groups, dims[3]);
    }
    *job = (Deforming){.groups = groups, .channels = dims[3] / groups};
    DeformAxis *axes = job->axes;
    for (int64_t i = 0; i < 2; i++) {
        const int64_t *pads = args->pads.values + 2 * i;
        axes[i] = (DeformAxis){dims[1 + i],
                               0,
                               args->ksize.values[i],
                               args->strides.values[1 + i],
                               args->dilations.values[1 + i],
                               pads[0],
                               dims[3] * (i == 0 ? dims[2] : 1)};
        int64_t spare =
            axes[i].length + pads[0] + pads[1] - (axes[i].taps - 1) * axes[i].dilation - 1;
        axes[i].windows = spare < 0 ? 0 : spare / axes[i].stride + 1;
    }
    int64_t per_window = saturating_mul(saturating_mul(groups, 3), axes[0].taps * axes[1].taps);
    TRY(require_shape(args->offsets, SHAPE(dims[0], axes[0].windows, axes[1].windows, per_window)));
    TRY(require_shape(pixels, SHAPE(dims[0], axes[0].windows * axes[0].taps,
                                    axes[1].windows * axes[1].taps, dims[3])));
    job->image_pixels = pixels->dims[1] * pixels->dims[2];
    return ACL_SUCCESS;
}

Status plan_deform(Plan *plan, const DeformArguments *args) {
    Deforming job;
    TRY(read_deforming(args, args->y, &job));
    Tensor x, offsets, y;
    TRY(stage_input(plan, args->x, DT_F32, &x));
    TRY(stage_input(plan, args->offsets, DT_F32, &offsets));
    TRY(stage_output(plan, args->y, DT_F32, &y));
    job.x = x.place;
    job.offsets = offsets.place;
    job.pixels = y.place;
    TRY(STEP(plan, run_sampling, job, tensor_count(&offsets) / 3, 400 + 8 * job.channels, READS(&x),
             READS(&offsets), WRITES(&y)));
    return plan_copy(plan, &y, args->y);
}

Status plan_deform_grad(Plan *plan, const DeformArguments *args) {
    Deforming job;
    TRY(read_deforming(args, args->grad, &job));
    TRY(plan_output(plan, args->grad_x, DT_F32, &args->x->shape));
    TRY(plan_output(plan, args->grad_offsets, DT_F32, &args->offsets->shape));
    Tensor grad, x, offsets, grad_x, grad_offsets;
    TRY(stage_input(plan, args->grad, DT_F32, &grad));
    TRY(stage_input(plan, args->x, DT_F32, &x));
    TRY(stage_input(plan, args->offsets, DT_F32, &offsets));
    TRY(stage_output(plan, args->grad_offsets, DT_F32, &grad_offsets));
    job.x = x.place;
    job.offsets = offsets.place;
    job.pixels = grad.place;
    job.grad_offsets = grad_offsets.place;
    TRY(STEP(plan, run_offset_gradients, job, tensor_count(&offsets) / 3, 400 + 24 * job.channels,
             READS(&x), READS(&offsets), READS(&grad), WRITES(&grad_offsets)));
    TRY(plan_copy(plan, &grad_offsets, args->grad_offsets));

    TRY(stage_output(plan, args->grad_x, DT_F32, &grad_x));
    TRY(plan_copy(plan, INTEGER(0), &grad_x));
    job.x = grad_x.place;
    TRY(STEP(
        plan, run_spreading, job, x.dims[0] * ceil_div(job.channels, CHANNEL_BLOCK) * job.groups,
        saturating_mul(job.image_pixels, 1024), READS(&offsets), READS(&grad), UPDATES(&grad_x)));
    return plan_copy(plan, &grad_x, args->grad_x);
}
