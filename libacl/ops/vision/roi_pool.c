/* Position-sensitive pooling of regions. */
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_vision.h"
#include "tensor/view.h"

#include <math.h>

/* An item is a channel of x, which is one bin of every region. */
typedef struct Pooling {
    Place x, rois, bins;
    int64_t images, channels, height, width, roi_count, group;
    float scale;
    bool is_forward;
} Pooling;

typedef struct Span {
    int64_t begin, end;
} Span;

/* A NaN gives 0. */
static int64_t within(float at, int64_t length) {
    return !(at > 0) ? 0 : (double)at >= (double)length ? length : (int64_t)at;
}

static Span find_span(const Pooling *job, float low, float high, int64_t bin, int64_t length) {
    float start = rintf(low) * job->scale, size = rintf(high + 1) * job->scale - start;
    size = (size > 0.1F ? size : 0.1F) / (float)job->group;
    return (Span){within((float)bin * size + start, length),
                  within(ceilf((float)(bin + 1) * size + start), length)};
}

static void pool_bin(const Pooling *job, LooseF32 *plane, Span rows, Span columns, LooseF32 *bin) {
    const float area = (float)((rows.end - rows.begin) * (columns.end - columns.begin));
    float total = 0, share = job->is_forward ? 0 : *bin / area;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        LooseF32 *line = plane + row * job->width;
        float sum = 0;
        for (int64_t i = columns.begin; job->is_forward && i < columns.end; i++) {
            sum += line[i];
        }
        for (int64_t i = columns.begin; !job->is_forward && i < columns.end; i++) {
            line[i] += share;
        }
        total += sum;
    }
    if (job->is_forward) {
        *bin = total / area;
    }
}

static Status run_pooling(const void *parameters, const Work *work) {
    const Pooling *job = parameters;
    LooseF32 *x = work_data(work, job->x), *bins = work_data(work, job->bins);
    for (int64_t channel = work->begin; channel < work->end; channel++) {
        int64_t row = channel / job->group % job->group, column = channel % job->group;
        const LooseF32 *roi = work_data(work, job->rois);
        for (int64_t i = 0; i < job->roi_count; i++, roi += 5) {
            Span rows = find_span(job, roi[2], roi[4], row, job->height);
            Span columns = find_span(job, roi[1], roi[3], column, job->width);
            if (rows.end <= rows.begin || columns.end <= columns.begin) {
                continue;
            }
            double image = roi[0];
            if (!(image >= 0 && image < (double)job->images)) {
                return KERNEL_FAULT("region %" PRId64
                                    " of rois names the image %g; use one from 0 to below %" PRId64,
                                    i, image, job->images);
            }
            int64_t plane = ((int64_t)image * job->channels + channel) * job->height * job->width;
            pool_bin(job, x + plane, rows, columns, &bins[i * job->channels + channel]);
        }
    }
    return ACL_SUCCESS;
}

static Status plan_pooling(Plan *plan, const RoiPoolArguments *args, const Tensor *input,
                           bool is_forward) {
    const Tensor *x = is_forward ? input : args->y, *bins = is_forward ? args->y : input;
    const int64_t group = args->group_size;
    TRY(require_rank(x, 4, 4));
    TRY(require_rank(args->rois, 3, 3));
    TRY(require_shape(args->rois, SHAPE(args->rois->dims[0], 5, args->rois->dims[2])));
    int64_t count = tensor_count(args->rois) / 5;
    TRY(require_shape(bins, SHAPE(count, args->output_dim, group, group)));
    TRY(require_shape(x,
                      SHAPE(x->dims[0], args->output_dim * group * group, x->dims[2], x->dims[3])));
    Tensor rois = view_transpose(args->rois, 1, 2), from, to;
    TRY(stage_input(plan, &rois, DT_F32, &rois));
    TRY(stage_input(plan, input, DT_F32, &from));
    TRY(stage_output(plan, args->y, DT_F32, &to));
    TRY(plan_copy(plan, INTEGER(0), &to));
    Pooling job = {is_forward ? from.place : to.place,
                   rois.place,
                   is_forward ? to.place : from.place,
                   x->dims[0],
                   x->dims[1],
                   x->dims[2],
                   x->dims[3],
                   count,
                   group,
                   (float)args->spatial_scale,
                   is_forward};
    TRY(STEP(plan, run_pooling, job, job.channels, saturating_mul(count, 256), READS(&from),
             READS(&rois), UPDATES(&to)));
    return plan_copy(plan, &to, args->y);
}

Status plan_roi_pool(Plan *plan, const RoiPoolArguments *args) {
    return plan_pooling(plan, args, args->x, true);
}

Status plan_roi_pool_grad(Plan *plan, const RoiPoolArguments *args) {
    const Tensor *y = args->y;
    IntArray size = args->input_size;
    TRY(require_rank(y, 4, 4));
    if (size.count != 2 || size.values[0] != y->dims[2] || size.values[1] != y->dims[3]) {
        return INVALID_ARGUMENT("input_size",
                                "is %s; give the height and width of y, whose shape is %s",
                                DIMS_TEXT(size.values, size.count), SHAPE_TEXT(&y->shape));
    }
    return plan_pooling(plan, args, args->grad, false);
}
