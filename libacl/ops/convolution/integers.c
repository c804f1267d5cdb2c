/* Convolutions of int64, which wrap: right, but not tuned. */
#include "engines/map/stage.h"
#include "ops/convolution/methods.h"
#include "plan/unaligned.h"

/* An item is one row of y, which holds the bias already. */
typedef struct Sums {
    Window window;
    Tensor x, filter, y;
} Sums;

static void add_row(const Sums *job, const LooseI64 *from, const LooseI64 *taps, LooseI64 *to) {
    enum { LAST = SPATIAL_AXES - 1, WIDTH = FIRST_SPATIAL_AXIS + LAST };
    int64_t step = job->window.step[LAST];
    for (int64_t tap = 0; tap < job->filter.dims[WIDTH]; tap++) {
        int64_t origin = tap * job->window.dilation[LAST] - job->window.before[LAST];
        uint64_t weight = (uint64_t)taps[tap * job->filter.strides[WIDTH]];
        Inside inside = indices_inside(origin, step, job->y.dims[WIDTH], job->x.dims[WIDTH]);
        for (int64_t at = inside.first; at < inside.end; at++) {
            LooseI64 *sum = &to[at * job->y.strides[WIDTH]];
            *sum = (int64_t)((uint64_t)*sum + weight * (uint64_t)from[origin + at * step]);
        }
    }
}

static Status run_sums(const void *parameters, const Work *work) {
    enum { DEPTH = FIRST_SPATIAL_AXIS, HEIGHT, READ_AXIS = 1 };
    const Sums *job = parameters;
    const Tensor *x = &job->x, *filter = &job->filter, *y = &job->y;
    const Window *window = &job->window;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t at[HEIGHT + 1], rest = item;
        LooseI64 *to = work_data(work, y->place);
        for (int axis = HEIGHT; axis >= 0; rest /= y->dims[axis--]) {
            at[axis] = rest % y->dims[axis];
            to += at[axis] * y->strides[axis];
        }
        const LooseI64 *image = work_data(work, x->place), *taps = work_data(work, filter->place);
        image += at[GROUP_AXIS] * x->strides[GROUP_AXIS] + at[IMAGE_AXIS] * x->strides[IMAGE_AXIS];
        taps += at[GROUP_AXIS] * filter->strides[GROUP_AXIS] +
                at[CHANNEL_AXIS] * filter->strides[CHANNEL_AXIS];
        int64_t front = at[DEPTH] * window->step[0] - window->before[0];
        int64_t top = at[HEIGHT] * window->step[1] - window->before[1];
        Inside deep =
            indices_inside(front, window->dilation[0], filter->dims[DEPTH], x->dims[DEPTH]);
        Inside high =
            indices_inside(top, window->dilation[1], filter->dims[HEIGHT], x->dims[HEIGHT]);
        for (int64_t channel = 0; channel < x->dims[CHANNEL_AXIS]; channel++) {
            for (int64_t i = deep.first; i < deep.end; i++) {
                for (int64_t j = high.first; j < high.end; j++) {
                    add_row(job,
                            image + channel * x->strides[CHANNEL_AXIS] +
                                (front + i * window->dilation[0]) * x->strides[DEPTH] +
                                (top + j * window->dilation[1]) * x->strides[HEIGHT],
                            taps + channel * filter->strides[READ_AXIS] +
                                i * filter->strides[DEPTH] + j * filter->strides[HEIGHT],
                            to);
                }
            }
        }
    }
    return ACL_SUCCESS;
}

static Status stage(Plan *plan, const Tensor *images, const Tensor *filter, Tensor *staged) {
    (void)filter;
    return stage_input(plan, images, DT_I64, staged);
}

static Status correlate(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                        const Tensor *bias, Tensor *y) {
    Sums job = {*window, *x, *filter, *y};
    TRY(plan_copy(plan, bias != NULL ? bias : INTEGER(0), y));
    int64_t width = y->dims[y->rank - 1];
    int64_t taps = tensor_count(filter) / filter->dims[GROUP_AXIS] / filter->dims[CHANNEL_AXIS];
    return STEP(plan, run_sums, job, tensor_count(y) / width, saturating_mul(taps, 8 * (width + 8)),
                READS(x), READS(filter), UPDATES(y));
}

const Method by_integers = {.stage = stage, .correlate = correlate};
