/* Depthwise convolutions on one or two axes. An item takes one vector of channels in a rectangle of
 * one image through sheets, so nothing is rearranged in memory. */
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/convolution/methods.h"
#include "ops/convolution/sheets.h"
#include "ops/convolution/sweep_kernels.h"
#include "tensor/view.h"

#include <string.h>

enum {
    DOWN,
    ACROSS,
    MOST_COLUMNS = 512,       /* of an item's results */
    USUAL_POSITIONS = 2048,   /* of a sheet */
    MOST_POSITIONS = 1 << 15, /* of the same */
    PART_POSITIONS = 1024,    /* the least that is worth a partial sum */
};

/* If it spreads, the results are the elements that the window reads, and the input is its
 * positions. */
typedef struct Axis {
    int64_t step, dilation, before, taps;
    int64_t inputs, results;
    int64_t piece, pieces; /* the results of an item, and how many such there are */
    bool spreads;
} Axis;

typedef struct SweepLoop {
    Axis axes[2];
    Images input, filter, bias, results;
    int64_t images, vectors;
    int64_t input_positions; /* in the largest sheet */
    int64_t part_areas;      /* in a partial sum of the filter's gradient */
} SweepLoop;

static int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static int64_t reach(const Axis *axis) {
    return (axis->taps - 1) * axis->dilation;
}

/* The inputs, padding included, that `count` results from `first` read. */
static Inside inputs_of(const Axis *axis, int64_t first, int64_t count) {
    int64_t last = first + count - 1;
    if (axis->spreads) {
        return (Inside){floor_div(first + axis->before - reach(axis), axis->step),
                        floor_div(last + axis->before, axis->step) + 1};
    }
    return (Inside){first * axis->step - axis->before,
                    last * axis->step + reach(axis) - axis->before + 1};
}

static int64_t most_inputs(const Axis *axis, int64_t results) {
    return axis->spreads ? (results + reach(axis)) / axis->step + 2
                         : (results - 1) * axis->step + reach(axis) + 1;
}

/* A piece of one axis, and the inputs that its sheet holds. */
typedef struct Piece {
    int64_t first, count;
    Inside held;
} Piece;

static Piece piece_at(const Axis *axis, int64_t index, bool is_padded) {
    Piece piece = {.first = index * axis->piece};
    piece.count = min_i64(axis->piece, axis->results - piece.first);
    piece.held = inputs_of(axis, piece.first, piece.count);
    if (!is_padded) {
        piece.held.first = max_i64(piece.held.first, 0);
        piece.held.end = max_i64(min_i64(piece.held.end, axis->inputs), piece.held.first);
    }
    return piece;
}

static int64_t phase_count(const Axis *axis, const Piece *piece) {
    return axis->spreads ? min_i64(axis->step, piece->count) : 1;
}

/* In spreading, the results that are a whole number of steps apart meet the same taps. */
static SweepAxis phase_of(const Axis *axis, const Piece *piece, int64_t phase) {
    SweepAxis own = {.first = phase,
                     .spacing = 1,
                     .count = piece->count,
                     .period = 1,
                     .taps = axis->taps,
                     .origin = piece->first * axis->step - axis->before - piece->held.first,
                     .step = axis->step,
                     .dilation = axis->dilation,
                     .begin = -piece->held.first,
                     .end = axis->inputs - piece->held.first};
    if (!axis->spreads) {
        return own;
    }
    int64_t at = piece->first + phase + axis->before;
    while (own.tap < axis->taps && (at - own.tap * axis->dilation) % axis->step != 0) {
        own.tap++;
    }
    own.spacing = axis->step;
    own.count = ceil_div(piece->count - phase, axis->step);
    own.period = axis->step / gcd(axis->step, axis->dilation);
    own.taps = ceil_div(axis->taps - own.tap, own.period);
    own.origin =
        own.taps > 0 ? (at - own.tap * axis->dilation) / axis->step - piece->held.first : 0;
    own.tap = own.taps > 0 ? own.tap : 0;
    own.step = 1;
    own.dilation = -(axis->dilation * own.period / axis->step);
    return own;
}

static int64_t tap_count(const SweepLoop *loop) {
    return loop->axes[DOWN].taps * loop->axes[ACROSS].taps;
}

static int64_t result_positions(const SweepLoop *loop) {
    return loop->axes[DOWN].piece * loop->axes[ACROSS].piece;
}

static int64_t areas_in_image(const SweepLoop *loop) {
    return loop->axes[DOWN].pieces * loop->axes[ACROSS].pieces;
}

static Rectangle all_taps(const SweepLoop *loop) {
    return (Rectangle){0, 0, loop->axes[DOWN].taps, loop->axes[ACROSS].taps};
}

/* The scratch holds the bias, and then these three. */
static Sweep sweep_in(const SweepLoop *loop, float *scratch) {
    int64_t lanes = LANE_KERNELS()->lanes;
    Sweep sweep = {.weights = scratch + lanes, .weight_pitch = loop->axes[ACROSS].taps};
    sweep.results = sweep.weights + tap_count(loop) * lanes;
    sweep.input = sweep.results + result_positions(loop) * lanes;
    return sweep;
}

static int64_t scratch_bytes(const SweepLoop *loop) {
    int64_t positions = 1 + tap_count(loop) + result_positions(loop) + loop->input_positions;
    return positions * LANE_KERNELS()->lanes * (int64_t)sizeof(float) + SHEET_ALIGNMENT;
}

/* Fills the input's sheet for one area, and gives its pieces and its results' rectangle. */
static Rectangle begin_area(const SweepLoop *loop, const Work *work, int64_t area, int64_t channel,
                            bool is_padded, Sweep *sweep, Piece pieces[2]) {
    const Axis *axes = loop->axes;
    Piece down = pieces[DOWN] =
        piece_at(&axes[DOWN], area / axes[ACROSS].pieces % axes[DOWN].pieces, false);
    Piece across = pieces[ACROSS] = piece_at(&axes[ACROSS], area % axes[ACROSS].pieces, is_padded);
    sweep->input_pitch = across.held.end - across.held.first;
    sweep->result_pitch = across.count;
    Planes input = image_at(&loop->input, work, 0, area / areas_in_image(loop));
    Rectangle held = {down.held.first, across.held.first, down.held.end - down.held.first,
                      sweep->input_pitch};
    load_sheet(&input, channel, held, sweep->input);
    return (Rectangle){down.first, across.first, down.count, across.count};
}

/* Neighbouring items are neighbours in memory. */
static Status run_sweeps(const void *parameters, const Work *work) {
    const SweepLoop *loop = parameters;
    const Axis *axes = loop->axes;
    float *bias = aligned_scratch(work);
    Sweep sweep = sweep_in(loop, bias);
    const Planes filter = image_at(&loop->filter, work, 0, 0);
    const Planes biases = image_at(&loop->bias, work, 0, 0);
    int64_t run = loop->input.planes.channel_stride == 1 ? 1 : areas_in_image(loop);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t channel = item / run % loop->vectors * LANE_KERNELS()->lanes;
        int64_t area = item / run / loop->vectors * run + item % run;
        load_sheet(&filter, channel, all_taps(loop), sweep.weights);
        load_sheet(&biases, channel, (Rectangle){0, 0, 1, 1}, bias);
        Piece pieces[2];
        Rectangle own = begin_area(loop, work, area, channel, true, &sweep, pieces);
        for (int64_t i = 0; i < phase_count(&axes[DOWN], &pieces[DOWN]); i++) {
            sweep.down = phase_of(&axes[DOWN], &pieces[DOWN], i);
            for (int64_t j = 0; j < phase_count(&axes[ACROSS], &pieces[ACROSS]); j++) {
                sweep.across = phase_of(&axes[ACROSS], &pieces[ACROSS], j);
                SWEEP_KERNELS()->weigh(&sweep, bias);
            }
        }
        Planes results = image_at(&loop->results, work, 0, area / areas_in_image(loop));
        store_sheet(&results, channel, own, sweep.results);
    }
    return ACL_SUCCESS;
}

/* An item is a partial sum for one vector of channels. The filter has an image for each part. */
static Status run_gradient(const void *parameters, const Work *work) {
    const SweepLoop *loop = parameters;
    const int64_t lanes = LANE_KERNELS()->lanes, areas = loop->images * areas_in_image(loop);
    Sweep sweep = sweep_in(loop, aligned_scratch(work));
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t channel = item % loop->vectors * lanes, part = item / loop->vectors;
        memset(sweep.weights, 0, (size_t)(tap_count(loop) * lanes) * sizeof(float));
        int64_t end = min_i64((part + 1) * loop->part_areas, areas);
        for (int64_t area = part * loop->part_areas; area < end; area++) {
            Piece pieces[2];
            Rectangle own = begin_area(loop, work, area, channel, false, &sweep, pieces);
            Planes grad = image_at(&loop->results, work, 0, area / areas_in_image(loop));
            load_sheet(&grad, channel, own, sweep.results);
            sweep.down = phase_of(&loop->axes[DOWN], &pieces[DOWN], 0);
            sweep.across = phase_of(&loop->axes[ACROSS], &pieces[ACROSS], 0);
            SWEEP_KERNELS()->add_gradient(&sweep);
        }
        Planes sums = image_at(&loop->filter, work, 0, part);
        store_sheet(&sums, channel, all_taps(loop), sweep.weights);
    }
    return ACL_SUCCESS;
}

static SweepLoop loop_of(const Window *window, bool spreads, const Tensor *input,
                         const Tensor *filter, const Tensor *results) {
    SweepLoop loop = {.input = images_of(input, GROUP_AXIS),
                      .filter = images_of(filter, GROUP_AXIS),
                      .results = images_of(results, GROUP_AXIS),
                      .images = input->dims[IMAGE_AXIS],
                      .vectors = ceil_div(input->dims[GROUP_AXIS], LANE_KERNELS()->lanes)};
    for (int i = DOWN; i <= ACROSS; i++) {
        loop.axes[i] = (Axis){.step = window->step[1 + i],
                              .dilation = window->dilation[1 + i],
                              .before = window->before[1 + i],
                              .taps = filter->dims[ROW_AXIS + i],
                              .inputs = input->dims[ROW_AXIS + i],
                              .results = results->dims[ROW_AXIS + i],
                              .spreads = spreads};
    }
    Axis *down = &loop.axes[DOWN], *across = &loop.axes[ACROSS];
    across->piece = piece_length(across->results, MOST_COLUMNS);
    int64_t pitch = most_inputs(across, across->piece);
    int64_t rows = spreads ? USUAL_POSITIONS / across->piece : USUAL_POSITIONS / pitch / down->step;
    down->piece = piece_length(down->results, max_i64(rows, min_i64(2 * down->taps, 32)));
    down->pieces = ceil_div(down->results, down->piece);
    across->pieces = ceil_div(across->results, across->piece);
    loop.input_positions =
        saturating_mul(pitch, min_i64(most_inputs(down, down->piece), down->inputs));
    return loop;
}

bool suits_sweeps(const Window *window, bool spreads, const Tensor *input, const Tensor *filter,
                  const Tensor *results) {
    if (!fits_sheets(window, input, filter, results) ||
        shape_product(&filter->shape, ROW_AXIS, filter->rank) > MOST_POSITIONS) {
        return false;
    }
    SweepLoop loop = loop_of(window, spreads, input, filter, results);
    return loop.input_positions <= MOST_POSITIONS && reach(&loop.axes[DOWN]) <= MOST_POSITIONS &&
           window->step[1] <= MOST_COLUMNS && window->step[2] <= MOST_COLUMNS;
}

static int64_t area_cost(const SweepLoop *loop) {
    return (4 * loop->input_positions + (4 + tap_count(loop) / 2) * result_positions(loop)) *
           LANE_KERNELS()->lanes;
}

static Status plan_sweeps(Plan *plan, SweepLoop loop, const Tensor *input, const Tensor *filter,
                          const Tensor *bias, Tensor *results) {
    Tensor offsets = {0};
    if (bias != NULL) {
        TRY(stage_input(plan, bias, DT_F32, &offsets));
        loop.bias = images_of(&offsets, GROUP_AXIS);
    }
    return STEP(plan, run_sweeps, loop, loop.images * areas_in_image(&loop) * loop.vectors,
                area_cost(&loop), READS(input), READS(filter), READS(&offsets), WRITES(results),
                PER_THREAD(scratch_bytes(&loop)));
}

static Status correlate(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                        const Tensor *bias, Tensor *y) {
    return plan_sweeps(plan, loop_of(window, false, x, filter, y), x, filter, bias, y);
}

static Status spread(Plan *plan, const Window *window, const Tensor *y, const Tensor *filter,
                     const Tensor *bias, Tensor *x) {
    return plan_sweeps(plan, loop_of(window, true, y, filter, x), y, filter, bias, x);
}

static Status filter_gradient(Plan *plan, const Window *window, const Tensor *x, const Tensor *y,
                              Tensor *filter) {
    SweepLoop loop = loop_of(window, false, x, filter, y);
    loop.part_areas =
        ceil_div(max_i64(PART_POSITIONS, 16 * tap_count(&loop)), result_positions(&loop));
    int64_t areas = loop.images * areas_in_image(&loop), parts = ceil_div(areas, loop.part_areas);
    Tensor sums = *filter;
    if (parts > 1) {
        Shape shape = view_transpose(filter, GROUP_AXIS, IMAGE_AXIS).shape;
        shape.dims[0] = parts;
        TRY(plan_temporary(plan, &sums, DT_F32, &shape));
        sums = view_transpose(&sums, GROUP_AXIS, IMAGE_AXIS);
        loop.filter = images_of(&sums, GROUP_AXIS);
    }
    TRY(STEP(plan, run_gradient, loop, parts * loop.vectors,
             min_i64(loop.part_areas, areas) * area_cost(&loop), READS(x), READS(y), WRITES(&sums),
             PER_THREAD(scratch_bytes(&loop))));
    return parts > 1 ? plan_sum_axes(plan, &sums, AXIS(IMAGE_AXIS), true, filter) : ACL_SUCCESS;
}

const Method by_sweeps = {
    .correlate = correlate, .spread = spread, .filter_gradient = filter_gradient};
