/* Spreading into a few channels, as for the gradient of an image. A product for each phase would
 * have too few rows to pay for its patches. Here one product has a row for each channel and tap,
 * and its rows are added where the taps reach. An item is a band of one image's rows. */
#include "engines/gemm/gemm.h"
#include "engines/gemm/product.h"
#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "ops/convolution/methods.h"
#include "ops/convolution/sheets.h"
#include "ops/resampling/kernels.h"
#include "tensor/view.h"

enum {
    MOST_CHANNELS = 8,   /* written */
    LEAST_CHANNELS = 16, /* read */
    LEAST_COLUMNS = 192, /* of a product */
    USUAL_TERMS = 48 << 10,
    MOST_TERMS = 1 << 20,
};

typedef struct FoldLoop {
    const Microkernel *kernel;
    Window window;
    Images y, x;
    Place filter, bias;
    DType filter_dtype;
    bool has_bias;
    int64_t groups, tap_rows, tap_columns;
    int64_t band, bands; /* of x's rows */
    int64_t chunk;       /* y's rows in a product */
} FoldLoop;

static int64_t product_rows(const FoldLoop *loop) {
    return loop->x.planes.channels * loop->tap_rows * loop->tap_columns;
}

static int64_t term_pitch(const FoldLoop *loop) {
    return round_up(loop->chunk * loop->y.planes.columns, GEMM_ALIGNMENT);
}

/* `terms` come from y's `rows`. Only x's rows in `band` are written. */
static void add_terms(const FoldLoop *loop, const float *terms, Inside rows, Inside band,
                      const Planes *x) {
    const ResampleKernels *kernels = RESAMPLE_KERNELS(DT_F32);
    const int64_t *step = &loop->window.step[1], *dilation = &loop->window.dilation[1];
    const int64_t *before = &loop->window.before[1];
    const int64_t width = loop->y.planes.columns, pitch = term_pitch(loop);
    for (int64_t i = 0; i < loop->tap_rows; i++) {
        int64_t top = rows.first * step[0] + i * dilation[0] - before[0];
        Inside down =
            indices_inside(top - band.first, step[0], rows.end - rows.first, band.end - band.first);
        for (int64_t j = 0; j < loop->tap_columns; j++) {
            int64_t left = j * dilation[1] - before[1];
            Inside across = indices_inside(left, step[1], width, x->columns);
            for (int64_t channel = 0; across.end > 0 && channel < x->channels; channel++) {
                const float *from =
                    terms + ((channel * loop->tap_rows + i) * loop->tap_columns + j) * pitch;
                for (int64_t row = down.first; row < down.end; row++) {
                    int64_t at = channel * x->channel_stride + (top + row * step[0]) * x->columns +
                                 left + across.first * step[1];
                    kernels->add_spaced(x->data + at * sizeof(float), step[1],
                                        from + row * width + across.first,
                                        across.end - across.first);
                }
            }
        }
    }
}

static void fill_band(const Planes *x, Inside band, const char *bias) {
    static const float zero = 0;
    const int64_t size = sizeof(float);
    COPY_KERNELS()->tile[__builtin_ctz(sizeof(float))](
        x->channels, (band.end - band.first) * x->columns, x->data + band.first * x->columns * size,
        x->channel_stride * size, size, bias != NULL ? bias : (const char *)&zero,
        bias != NULL ? size : 0, 0);
}

static int64_t reach_down(const FoldLoop *loop) {
    return (loop->tap_rows - 1) * loop->window.dilation[1];
}

static Status run_folds(const void *parameters, const Work *work) {
    const FoldLoop *loop = parameters;
    const int64_t count = product_rows(loop), pitch = term_pitch(loop), reach = reach_down(loop);
    float *terms = aligned_scratch(work);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t group = item / loop->bands % loop->groups,
                image = item / loop->bands / loop->groups;
        const Planes x = image_at(&loop->x, work, group, image),
                     y = image_at(&loop->y, work, group, image);
        Inside band = {.first = item % loop->bands * loop->band};
        band.end = min_i64(band.first + loop->band, x.rows);
        fill_band(&x, band,
                  loop->has_bias
                      ? (char *)work_data(work, loop->bias) + group * x.channels * sizeof(float)
                      : NULL);
        Matrix filters = {work_data(work, loop->filter), loop->filter_dtype, y.channels, 1, NULL};
        filters.data = matrix_at(&filters, group * count, 0);
        Matrix image_rows = {y.data, y.dtype, y.channel_stride, 1, NULL};
        /* The rows whose last tap is in the band, or at most `reach` beyond it. */
        Inside read = indices_inside(reach - loop->window.before[1] - band.first,
                                     loop->window.step[1], y.rows, band.end - band.first + reach);
        for (int64_t row = read.first; row < read.end; row += loop->chunk) {
            Inside rows = {row, min_i64(row + loop->chunk, read.end)};
            Product product = {.kernel = loop->kernel,
                               .rows = count,
                               .columns = (rows.end - row) * y.columns,
                               .depth = y.channels,
                               .a = filters,
                               .b = image_rows,
                               .c = {terms, DT_F32, pitch, 1, NULL},
                               .alpha = 1};
            product.b.data = matrix_at(&image_rows, 0, row * y.columns);
            gemm(&product, terms + count * pitch);
            add_terms(loop, terms, rows, band, &x);
        }
    }
    return ACL_SUCCESS;
}

bool suits_folds(const Window *window, const Tensor *y, const Tensor *filter, const Tensor *x) {
    int64_t taps = shape_product(&filter->shape, ROW_AXIS, filter->rank);
    return fits_sheets(window, x, filter, y) && taps > 1 &&
           x->dims[CHANNEL_AXIS] <= MOST_CHANNELS && y->dims[CHANNEL_AXIS] >= LEAST_CHANNELS &&
           y->dims[COLUMN_AXIS] >= MOST_CHANNELS &&
           x->dims[CHANNEL_AXIS] * taps <= MOST_TERMS / (y->dims[COLUMN_AXIS] + LEAST_COLUMNS);
}

static Status spread(Plan *plan, const Window *window, const Tensor *y, const Tensor *filter,
                     const Tensor *bias, Tensor *x) {
    Tensor turned = *filter, weights, offsets = {0}, source, sums;
    for (int axis = IMAGE_AXIS; axis < COLUMN_AXIS; axis++) {
        turned = view_transpose(&turned, axis, axis + 1);
    }
    TRY(stage_input(plan, &turned, filter->dtype, &weights));
    if (bias != NULL) {
        TRY(stage_input(plan, bias, DT_F32, &offsets));
    }
    Tensor y_by_image = view_transpose(y, GROUP_AXIS, IMAGE_AXIS);
    Tensor x_by_image = view_transpose(x, GROUP_AXIS, IMAGE_AXIS);
    TRY(stage_input(plan, &y_by_image, y->dtype, &source));
    TRY(stage_output(plan, &x_by_image, DT_F32, &sums));
    Tensor read = view_transpose(&source, GROUP_AXIS, IMAGE_AXIS);
    Tensor written = view_transpose(&sums, GROUP_AXIS, IMAGE_AXIS);
    FoldLoop loop = {.window = *window,
                     .y = images_of(&read, CHANNEL_AXIS),
                     .x = images_of(&written, CHANNEL_AXIS),
                     .filter = weights.place,
                     .bias = offsets.place,
                     .filter_dtype = filter->dtype,
                     .has_bias = bias != NULL,
                     .groups = x->dims[GROUP_AXIS],
                     .tap_rows = filter->dims[ROW_AXIS],
                     .tap_columns = filter->dims[COLUMN_AXIS]};
    TRY(choose_microkernel(filter->dtype, y->dtype, DT_F32, &loop.kernel));
    const int64_t count = product_rows(&loop), width = y->dims[COLUMN_AXIS],
                  depth = y->dims[CHANNEL_AXIS];
    loop.chunk = min_i64(max_i64(ceil_div(LEAST_COLUMNS, width), USUAL_TERMS / count / width),
                         y->dims[ROW_AXIS]);
    /* Neighbouring bands both compute the rows of y that reach them. */
    int64_t band_rows =
        max_i64(loop.chunk, 10 * min_i64(reach_down(&loop) / window->step[1], y->dims[ROW_AXIS]));
    band_rows = min_i64(band_rows, y->dims[ROW_AXIS]);
    loop.band =
        round_up(piece_length(x->dims[ROW_AXIS], saturating_mul(band_rows, window->step[1])),
                 window->step[1]);
    loop.bands = ceil_div(x->dims[ROW_AXIS], loop.band);
    int64_t scratch_bytes = count * term_pitch(&loop) * (int64_t)sizeof(float) + SHEET_ALIGNMENT +
                            gemm_scratch_bytes(loop.kernel, count, loop.chunk * width, depth);
    TRY(STEP(plan, run_folds, loop, x->dims[IMAGE_AXIS] * loop.groups * loop.bands,
             product_cost(count, band_rows * width, depth), READS(&source), READS(&weights),
             READS(&offsets), WRITES(&sums), PER_THREAD(scratch_bytes)));
    return plan_copy(plan, &sums, &x_by_image);
}

const Method by_folds = {.spread = spread};
