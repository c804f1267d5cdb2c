/* Convolutions whose groups have one channel. The groups are the lanes of vectors, so every tensor
 * is taken as float32 with that axis last. */
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/convolution/kernels.h"
#include "ops/convolution/methods.h"
#include "tensor/view.h"

#include <string.h>

enum { LAST_AXIS = FIRST_SPATIAL_AXIS + SPATIAL_AXES - 1, PART_POSITIONS = 512 };

typedef struct DepthwiseLoop {
    Window window;
    int64_t channels, positions;
    int64_t sizes[SPATIAL_AXES], taps[SPATIAL_AXES], results[SPATIAL_AXES];
    Place x, filter, bias, y;
    bool has_bias;
} DepthwiseLoop;

/* One position's taps, and where the first of them is in the images and in the filter. */
typedef struct Visit {
    TapBox box;
    int64_t image, at[SPATIAL_AXES];
    int64_t x, filter;
} Visit;

static void find_taps(const DepthwiseLoop *loop, Visit *visit) {
    const Window *window = &loop->window;
    int64_t x_stride = loop->channels, filter_stride = loop->channels;
    visit->x = visit->filter = 0;
    for (int i = SPATIAL_AXES - 1; i >= 0; i--) {
        int64_t origin = visit->at[i] * window->step[i] - window->before[i];
        Inside inside = indices_inside(origin, window->dilation[i], loop->taps[i], loop->sizes[i]);
        visit->box.counts[i] = inside.end - inside.first;
        visit->box.image_strides[i] = x_stride * window->dilation[i];
        visit->box.filter_strides[i] = filter_stride;
        visit->x += inside.end > 0 ? (origin + inside.first * window->dilation[i]) * x_stride : 0;
        visit->filter += inside.first * filter_stride;
        x_stride *= loop->sizes[i];
        filter_stride *= loop->taps[i];
    }
    visit->x += visit->image * x_stride;
}

static Visit visit_at(const DepthwiseLoop *loop, int64_t position) {
    Visit visit = {.box.channels = loop->channels};
    for (int i = SPATIAL_AXES - 1; i >= 0; position /= loop->results[i--]) {
        visit.at[i] = position % loop->results[i];
    }
    visit.image = position;
    find_taps(loop, &visit);
    return visit;
}

static void visit_next(const DepthwiseLoop *loop, Visit *visit) {
    int i = SPATIAL_AXES - 1;
    for (; i >= 0 && ++visit->at[i] == loop->results[i]; i--) {
        visit->at[i] = 0;
    }
    visit->image += i < 0;
    find_taps(loop, visit);
}

/* An item is a position. */
static Status run_depthwise(const void *parameters, const Work *work) {
    const DepthwiseLoop *loop = parameters;
    const ConvolutionKernels *kernels = CONVOLUTION_KERNELS();
    const float *x = work_data(work, loop->x), *filter = work_data(work, loop->filter);
    const float *bias = loop->has_bias ? work_data(work, loop->bias) : NULL;
    float *y = work_data(work, loop->y);
    Visit visit = visit_at(loop, work->begin);
    for (int64_t at = work->begin; at < work->end; at++, visit_next(loop, &visit)) {
        kernels->depthwise(&visit.box, x + visit.x, filter + visit.filter, bias,
                           y + at * loop->channels);
    }
    return ACL_SUCCESS;
}

static int64_t filter_floats(const DepthwiseLoop *loop) {
    return loop->taps[0] * loop->taps[1] * loop->taps[2] * loop->channels;
}

/* An item is a partial sum over PART_POSITIONS positions. */
static Status run_gradient(const void *parameters, const Work *work) {
    const DepthwiseLoop *loop = parameters;
    const ConvolutionKernels *kernels = CONVOLUTION_KERNELS();
    const float *x = work_data(work, loop->x), *y = work_data(work, loop->y);
    for (int64_t part = work->begin; part < work->end; part++) {
        float *sums = (float *)work_data(work, loop->filter) + part * filter_floats(loop);
        memset(sums, 0, (size_t)filter_floats(loop) * sizeof(float));
        int64_t at = part * PART_POSITIONS, end = min_i64(at + PART_POSITIONS, loop->positions);
        for (Visit visit = visit_at(loop, at); at < end; at++, visit_next(loop, &visit)) {
            kernels->depthwise_gradient(&visit.box, x + visit.x, y + at * loop->channels,
                                        sums + visit.filter);
        }
    }
    return ACL_SUCCESS;
}

static DepthwiseLoop loop_of(const Window *window, const Tensor *x, const Tensor *filter,
                             const Tensor *y) {
    DepthwiseLoop loop = {.window = *window,
                          .channels = y->dims[GROUP_AXIS],
                          .positions = shape_product(&y->shape, IMAGE_AXIS, y->rank),
                          .x = x->place};
    for (int i = 0; i < SPATIAL_AXES; i++) {
        loop.sizes[i] = x->dims[FIRST_SPATIAL_AXIS + i];
        loop.taps[i] = filter->dims[FIRST_SPATIAL_AXIS + i];
        loop.results[i] = y->dims[FIRST_SPATIAL_AXIS + i];
    }
    return loop;
}

static Tensor groups_last(const Tensor *tensor) {
    return view_move_axis(tensor, GROUP_AXIS, LAST_AXIS);
}

static Status stage_lanes(Plan *plan, const Tensor *tensor, Place *place) {
    Tensor staged = groups_last(tensor);
    TRY(stage_input(plan, &staged, DT_F32, &staged));
    *place = staged.place;
    return ACL_SUCCESS;
}

static Status stage(Plan *plan, const Tensor *images, const Tensor *filter, Tensor *staged) {
    (void)filter;
    Tensor lanes = groups_last(images);
    TRY(stage_input(plan, &lanes, DT_F32, &lanes));
    *staged = view_move_axis(&lanes, LAST_AXIS, GROUP_AXIS);
    return ACL_SUCCESS;
}

static Status correlate(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                        const Tensor *bias, Tensor *y) {
    DepthwiseLoop loop = loop_of(window, x, filter, y);
    TRY(stage_lanes(plan, filter, &loop.filter));
    loop.has_bias = bias != NULL;
    if (bias != NULL) {
        TRY(stage_lanes(plan, bias, &loop.bias));
    }
    Tensor target = groups_last(y), result = target;
    if (target.dtype != DT_F32 || !tensor_is_contiguous(&target)) {
        TRY(plan_temporary(plan, &result, DT_F32, &target.shape));
    }
    loop.y = result.place;
    TRY(STEP(plan, run_depthwise, loop, loop.positions, 2 * filter_floats(&loop), READS(x),
             READS(loop.filter), READS(loop.bias), WRITES(&result)));
    return plan_copy(plan, &result, &target);
}

static Status filter_gradient(Plan *plan, const Window *window, const Tensor *x, const Tensor *y,
                              Tensor *filter) {
    DepthwiseLoop loop = loop_of(window, x, filter, y);
    TRY(stage_lanes(plan, y, &loop.y));
    Tensor total = groups_last(filter), partials;
    Shape shape = total.shape;
    shape.dims[0] = ceil_div(loop.positions, PART_POSITIONS);
    TRY(plan_temporary(plan, &partials, DT_F32, &shape));
    loop.filter = partials.place;
    TRY(STEP(plan, run_gradient, loop, shape.dims[0],
             saturating_mul(PART_POSITIONS, 4 * filter_floats(&loop)), READS(x), READS(loop.y),
             WRITES(&partials)));
    return plan_sum_axes(plan, &partials, AXIS(0), true, &total);
}

const Method by_channels = {
    .stage = stage, .correlate = correlate, .filter_gradient = filter_gradient};
