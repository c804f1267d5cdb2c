/* Depthwise convolutions on images whose rows are contiguous. An item is a band of
 * one plane's rows, in the order of memory. */
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/convolution/methods.h"
#include "ops/convolution/plane_kernels.h"
#include "ops/convolution/sheets.h"
#include "tensor/view.h"

#include <string.h>

enum { BAND_FLOATS = 4096, MOST_COLUMNS = 4096 };

typedef struct PlaneLoop {
    Images input, results;
    Place weights, bias;
    bool has_bias, spreads, is_gradient;
    int64_t images, channels, bands, step;
    int64_t tap_rows, tap_columns, top, left; /* the last two are the padding */
} PlaneLoop;

static int64_t inputs_of(const PlaneLoop *loop, int64_t results, int64_t taps) {
    return (results - 1) * loop->step + taps;
}

static Status run_planes(const void *parameters, const Work *work) {
    const PlaneLoop *loop = parameters;
    const PlaneKernels *kernels = PLANE_KERNELS();
    const int64_t taps = loop->tap_rows * loop->tap_columns, rows = loop->results.planes.rows;
    const int64_t row_bytes =
        loop->results.planes.row_stride * dtype_size(loop->results.planes.dtype);
    const Planes input = image_at(&loop->input, work, 0, 0);
    const Planes results = image_at(&loop->results, work, 0, 0);
    float *weights = work_data(work, loop->weights);
    const char *biases = loop->has_bias ? work_data(work, loop->bias) : NULL;
    Band band = {.input = input,
                 .results = results,
                 .read = {.column = -loop->left,
                          .columns = inputs_of(loop, results.columns, loop->tap_columns)},
                 .tap_rows = loop->tap_rows,
                 .tap_columns = loop->tap_columns,
                 .step = loop->step,
                 .direction = loop->spreads ? -1 : 1,
                 .scratch = aligned_scratch(work)};
    int64_t piece = work->begin % loop->bands, channel = work->begin / loop->bands % loop->channels;
    int64_t image = work->begin / loop->bands / loop->channels;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t first = piece * (rows / loop->bands) + min_i64(piece, rows % loop->bands);
        band.input.data =
            input.data + image * loop->input.image_bytes + channel * loop->input.group_bytes;
        band.results.data = results.data + image * loop->results.image_bytes +
                            channel * loop->results.group_bytes + first * row_bytes;
        band.results.rows = rows / loop->bands + (piece < rows % loop->bands);
        band.read.row = first * loop->step - loop->top;
        band.read.rows = inputs_of(loop, band.results.rows, loop->tap_rows);
        if (loop->is_gradient) {
            band.weights =
                weights + ((image * loop->bands + piece) * loop->channels + channel) * taps;
            kernels->gradient(&band);
        } else {
            float bias = 0;
            if (biases != NULL) {
                memcpy(&bias, biases + channel * sizeof bias, sizeof bias);
            }
            band.weights = weights + channel * taps + (loop->spreads ? taps - 1 : 0);
            kernels->weigh(&band, bias);
        }
        piece = piece + 1 < loop->bands ? piece + 1 : 0;
        channel += piece == 0;
        image += channel == loop->channels;
        channel = channel < loop->channels ? channel : 0;
    }
    return ACL_SUCCESS;
}

bool suits_planes(const Window *window, bool spreads, const Tensor *input, const Tensor *filter,
                  const Tensor *results) {
    int64_t tap_rows = filter->dims[ROW_AXIS], columns = results->dims[COLUMN_AXIS];
    int64_t lanes = LANE_KERNELS()->lanes, step = window->step[1];
    return fits_sheets(window, input, filter, results) &&
           (step == 1 || (step == 2 && tap_rows == 3 && !spreads)) && window->step[2] == step &&
           window->dilation[1] == 1 && window->dilation[2] == 1 &&
           (tap_rows == 3 || tap_rows == 5 || tap_rows == 7) &&
           filter->dims[COLUMN_AXIS] <= MOST_PLANE_TAPS && input->strides[COLUMN_AXIS] == 1 &&
           results->strides[COLUMN_AXIS] == 1 && results->dims[ROW_AXIS] >= LEAST_BAND_ROWS &&
           columns <= MOST_COLUMNS && (columns == lanes || 2 * columns >= 3 * lanes);
}

/* Spreading is a correlation with the taps reversed. */
static PlaneLoop loop_of(const Window *window, bool spreads, const Tensor *input,
                         const Tensor *filter, const Tensor *results) {
    const int64_t *taps = &filter->dims[ROW_AXIS], *before = &window->before[1];
    int64_t most_rows =
        max_i64(BAND_FLOATS / results->dims[COLUMN_AXIS], 4 * (int64_t)LEAST_BAND_ROWS);
    return (PlaneLoop){.input = images_of(input, GROUP_AXIS),
                       .results = images_of(results, GROUP_AXIS),
                       .spreads = spreads,
                       .step = window->step[1],
                       .images = input->dims[IMAGE_AXIS],
                       .channels = input->dims[GROUP_AXIS],
                       .bands = ceil_div(results->dims[ROW_AXIS], most_rows),
                       .tap_rows = taps[0],
                       .tap_columns = taps[1],
                       .top = spreads ? taps[0] - 1 - before[0] : before[0],
                       .left = spreads ? taps[1] - 1 - before[1] : before[1]};
}

/* Of the largest band, with its halo. */
static int64_t band_floats(const PlaneLoop *loop) {
    const Planes *results = &loop->results.planes;
    return inputs_of(loop, ceil_div(results->rows, loop->bands), loop->tap_rows) *
           inputs_of(loop, results->columns, loop->tap_columns);
}

static Status add_step(Plan *plan, const PlaneLoop *loop, const Tensor *input, const Tensor *other,
                       const Tensor *bias, const Tensor *written) {
    int64_t floats = band_floats(loop);
    return STEP(plan, run_planes, *loop, loop->images * loop->channels * loop->bands,
                floats * (8 + loop->tap_rows * loop->tap_columns / 2), READS(input), READS(other),
                READS(bias), WRITES(written),
                PER_THREAD((floats + GEMM_ALIGNMENT) * (int64_t)sizeof(float) + SHEET_ALIGNMENT));
}

static Status plan_planes(Plan *plan, PlaneLoop loop, const Tensor *input, const Tensor *filter,
                          const Tensor *bias, Tensor *results) {
    Tensor weights, offsets = {0};
    TRY(stage_input(plan, filter, DT_F32, &weights));
    loop.weights = weights.place;
    if (bias != NULL) {
        TRY(stage_input(plan, bias, DT_F32, &offsets));
        loop.bias = offsets.place;
        loop.has_bias = true;
    }
    return add_step(plan, &loop, input, &weights, &offsets, results);
}

static Status correlate(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                        const Tensor *bias, Tensor *y) {
    return plan_planes(plan, loop_of(window, false, x, filter, y), x, filter, bias, y);
}

static Status spread(Plan *plan, const Window *window, const Tensor *y, const Tensor *filter,
                     const Tensor *bias, Tensor *x) {
    return plan_planes(plan, loop_of(window, true, y, filter, x), y, filter, bias, x);
}

/* Each item gives a partial sum. */
static Status filter_gradient(Plan *plan, const Window *window, const Tensor *x, const Tensor *y,
                              Tensor *filter) {
    PlaneLoop loop = loop_of(window, false, x, filter, y);
    Tensor total = view_transpose(filter, GROUP_AXIS, IMAGE_AXIS), sums;
    Shape shape = total.shape;
    shape.dims[0] = loop.images * loop.bands;
    TRY(plan_temporary(plan, &sums, DT_F32, &shape));
    loop.weights = sums.place;
    loop.is_gradient = true;
    TRY(add_step(plan, &loop, x, y, NULL, &sums));
    return plan_sum_axes(plan, &sums, AXIS(0), true, &total);
}

const Method by_planes = {
    .correlate = correlate, .spread = spread, .filter_gradient = filter_gradient};
