/* 3 x 3 convolutions with a step of one, by Winograd's method: a tile of 2 x 2 results takes 16
 * products a channel in place of 36. An item transforms a block of tiles, and then the filters of a
 * few written channels at a time, all in its thread's scratch.
 *
 * The transforms would turn an infinity into a NaN, so results that are not finite are computed
 * again from their patches. */
#include "engines/gemm/product.h"
#include "engines/map/stage.h"
#include "ops/convolution/methods.h"
#include "ops/convolution/patches.h"
#include "ops/convolution/sheets.h"
#include "ops/convolution/winograd_kernels.h"
#include "settings/consistency.h"
#include "settings/settings.h"
#include "tensor/view.h"

enum {
    TAPS = 9,
    FEWEST_CHANNELS = 16,
    MOST_CHANNELS = 2048,
    MOST_TILES = 112,          /* of a block */
    MOST_TILE_DEPTH = 1 << 16, /* its tiles times the channels read */
    MOST_DEPTH = 128,          /* of one product */
    LEAST_WIDTH = 32,          /* of the same */
    FILTER_RUN = 16,           /* the filters in a sheet */
    FILTER_COST = 6,           /* of transforming a filter, in tiles that are multiplied by it */
    STAGGER = 16, /* between matrices, so that they fall in different sets of a cache */
};

typedef struct WinogradLoop {
    const Microkernel *kernel;
    Images x, filter, bias, y;
    Patches x_patches, filter_patches; /* of one image and one group */
    int64_t top, left;                 /* the padding */
    bool is_flipped, has_taps_last;

    /* Rows of tiles are counted through all the images. */
    int64_t image_rows, rows, columns;
    int64_t block_rows, block_columns, blocks_down, blocks_across;
    int64_t depth, width;  /* of a product */
    int64_t share, shares; /* the channels that an item writes, and how many such there are */
} WinogradLoop;

/* The tiles of a block that are in one image. */
typedef struct Band {
    int64_t image, first_tile;
    Rectangle tiles;
} Band;

typedef struct Item {
    const WinogradLoop *loop;
    const Work *work;
    int64_t group;
    Rectangle block;
    float *inputs, *filters, *sums, *sheet, *bias;
} Item;

static int64_t block_tiles(const WinogradLoop *loop) {
    return loop->block_rows * loop->block_columns;
}

static int64_t input_point(const WinogradLoop *loop) {
    return block_tiles(loop) * loop->depth + STAGGER;
}

static int64_t filter_point(const WinogradLoop *loop) {
    return loop->depth * loop->width + STAGGER;
}

static int64_t sum_point(const WinogradLoop *loop) {
    return block_tiles(loop) * loop->width + STAGGER;
}

static int64_t input_floats(const WinogradLoop *loop) {
    return ceil_div(loop->x.planes.channels, loop->depth) * WINOGRAD_POINTS * input_point(loop);
}

/* The direct product borrows this, so it is at least what that needs. */
static int64_t filter_floats(const WinogradLoop *loop) {
    int64_t bytes = gemm_scratch_bytes(loop->kernel, loop->width, 4 * block_tiles(loop),
                                       TAPS * loop->x.planes.channels);
    return max_i64(WINOGRAD_POINTS * filter_point(loop), bytes / (int64_t)sizeof(float));
}

static int64_t sheet_floats(const WinogradLoop *loop) {
    int64_t positions = (2 * loop->block_rows + 2) * (2 * loop->block_columns + 2);
    return max_i64(positions, (int64_t)TAPS * FILTER_RUN) * LANE_KERNELS()->lanes;
}

static int64_t scratch_bytes(const WinogradLoop *loop) {
    int64_t floats = input_floats(loop) + filter_floats(loop) + WINOGRAD_POINTS * sum_point(loop) +
                     sheet_floats(loop) + LANE_KERNELS()->lanes;
    return floats * (int64_t)sizeof(float) + SHEET_ALIGNMENT;
}

/* Moves on from a zeroed band. False after the last. */
static bool next_band(const Item *item, Band *band) {
    const int64_t image_rows = item->loop->image_rows;
    band->first_tile += band->tiles.rows * band->tiles.columns;
    int64_t done = band->first_tile / item->block.columns, row = item->block.row + done;
    band->image = row / image_rows;
    band->tiles = item->block;
    band->tiles.row = row % image_rows;
    band->tiles.rows = min_i64(item->block.rows - done, image_rows - band->tiles.row);
    return band->tiles.rows > 0;
}

static void transform_inputs(const Item *item) {
    const WinogradLoop *loop = item->loop;
    const int64_t lanes = LANE_KERNELS()->lanes, point = input_point(loop);
    for (Band band = {0}; next_band(item, &band);) {
        Planes x = image_at(&loop->x, item->work, item->group, band.image);
        Rectangle area = {2 * band.tiles.row - loop->top, 2 * band.tiles.column - loop->left,
                          2 * band.tiles.rows + 2, 2 * band.tiles.columns + 2};
        for (int64_t channel = 0; channel < x.channels; channel += lanes) {
            float *to = item->inputs + channel / loop->depth * WINOGRAD_POINTS * point +
                        band.first_tile * loop->depth + channel % loop->depth;
            load_sheet(&x, channel, area, item->sheet);
            WINOGRAD_KERNELS()->input(item->sheet, band.tiles.rows, band.tiles.columns,
                                      (Points){to, point, loop->depth});
        }
    }
}

/* Into the first point's panels, and likewise the others'. */
static void transform_filters(const Item *item, int64_t read, int64_t written, const Panels *to) {
    const WinogradLoop *loop = item->loop;
    const int64_t lanes = LANE_KERNELS()->lanes;
    Planes filter = image_at(&loop->filter, item->work, item->group, 0);
    for (int64_t column = 0; column < to->columns; column += lanes) {
        for (int64_t row = 0; row < to->rows; row += FILTER_RUN) {
            int64_t count = min_i64(FILTER_RUN, to->rows - row);
            Rectangle area = loop->has_taps_last ? (Rectangle){read + row, 0, count, TAPS}
                                                 : (Rectangle){0, read + row, TAPS, count};
            load_sheet(&filter, written + column, area, item->sheet);
            int64_t next = (loop->has_taps_last ? TAPS : 1) * lanes;
            int64_t tap = (loop->has_taps_last ? 1 : count) * lanes;
            WINOGRAD_KERNELS()->filters(
                item->sheet + (loop->is_flipped ? (TAPS - 1) * tap : 0), count, next,
                loop->is_flipped ? -tap : tap,
                (Points){panels_at(to, row, column), filter_point(loop), to->width});
        }
    }
}

static void multiply(const Item *item, int64_t written, int64_t width) {
    const WinogradLoop *loop = item->loop;
    const int64_t channels = loop->x.planes.channels;
    const float *inputs = item->inputs;
    for (int64_t read = 0; read < channels; read += loop->depth) {
        Panels b = PANELS(item->filters, min_i64(loop->depth, channels - read), width,
                          loop->kernel->tile_columns);
        transform_filters(item, read, written, &b);
        b.columns = round_up(width, LANE_KERNELS()->lanes);
        for (int i = 0; i < WINOGRAD_POINTS; i++, inputs += input_point(loop)) {
            float *sums = item->sums + i * sum_point(loop);
            GemmResult result = gemm_result_adding(sums, loop->width, 1);
            result.addend = read > 0 ? sums : NULL;
            b.data = item->filters + i * filter_point(loop);
            microkernel_multiply(loop->kernel, item->block.rows * item->block.columns,
                                 (Strip){inputs, loop->depth, 1}, &b, &result);
        }
    }
}

static void correlate_directly(const Item *item, int64_t image, Rectangle area, int64_t written,
                               int64_t width) {
    const WinogradLoop *loop = item->loop;
    Patches patches = loop->x_patches, filter = loop->filter_patches;
    patches.data = image_at(&loop->x, item->work, item->group, image).data;
    filter.data = image_at(&loop->filter, item->work, item->group, 0).data;
    Planes y = image_at(&loop->y, item->work, item->group, image);
    Planes bias = image_at(&loop->bias, item->work, item->group, 0);
    Product product = {.kernel = loop->kernel,
                       .rows = y.channels,
                       .columns = y.rows * y.columns,
                       .depth = TAPS * loop->x.planes.channels,
                       .a = patches_matrix(&filter, loop->kernel, false),
                       .b = patches_matrix(&patches, loop->kernel, false),
                       .addend = {bias.data, DT_F32, bias.channel_stride, 0, NULL},
                       .c = {y.data, y.dtype, y.channel_stride, y.column_stride, NULL},
                       .alpha = 1,
                       .beta = 1};
    int64_t run = area.columns == y.columns ? area.rows : 1;
    for (int64_t row = area.row; row < area.row + area.rows; row += run) {
        Rectangle part = {written, row * y.columns + area.column, width, run * area.columns};
        gemm_rectangle(&product, part, item->filters);
    }
}

static void transform_sums(const Item *item, int64_t written, int64_t width) {
    const WinogradLoop *loop = item->loop;
    Planes bias = image_at(&loop->bias, item->work, item->group, 0);
    for (Band band = {0}; next_band(item, &band);) {
        Planes y = image_at(&loop->y, item->work, item->group, band.image);
        Rectangle area = {.row = 2 * band.tiles.row, .column = 2 * band.tiles.column};
        area.rows = min_i64(2 * band.tiles.rows, y.rows - area.row);
        area.columns = min_i64(2 * band.tiles.columns, y.columns - area.column);
        for (int64_t column = 0; column < width; column += LANE_KERNELS()->lanes) {
            Points sums = {item->sums + band.first_tile * loop->width + column, sum_point(loop),
                           loop->width};
            load_sheet(&bias, written + column, (Rectangle){0, 0, 1, 1}, item->bias);
            if (!WINOGRAD_KERNELS()->output(sums, item->bias, area.rows, area.columns,
                                            item->sheet)) {
                correlate_directly(item, band.image, area, written, width);
                break;
            }
            store_sheet(&y, written + column, area, item->sheet);
        }
    }
}

static Status run_winograd(const void *parameters, const Work *work) {
    const WinogradLoop *loop = parameters;
    Item item = {.loop = loop, .work = work, .inputs = aligned_scratch(work)};
    item.filters = item.inputs + input_floats(loop);
    item.sums = item.filters + filter_floats(loop);
    item.sheet = item.sums + WINOGRAD_POINTS * sum_point(loop);
    item.bias = item.sheet + sheet_floats(loop);
    for (int64_t at = work->begin; at < work->end; at++) {
        int64_t block = at / loop->shares, first = at % loop->shares * loop->share;
        if (at == work->begin || first == 0) {
            item.group = block / loop->blocks_across / loop->blocks_down;
            item.block.row = block / loop->blocks_across % loop->blocks_down * loop->block_rows;
            item.block.column = block % loop->blocks_across * loop->block_columns;
            item.block.rows = min_i64(loop->block_rows, loop->rows - item.block.row);
            item.block.columns = min_i64(loop->block_columns, loop->columns - item.block.column);
            transform_inputs(&item);
        }
        int64_t end = min_i64(first + loop->share, loop->y.planes.channels);
        for (int64_t written = first; written < end; written += loop->width) {
            int64_t width = min_i64(loop->width, end - written);
            multiply(&item, written, width);
            transform_sums(&item, written, width);
        }
    }
    return ACL_SUCCESS;
}

static bool has_even_positions(const Tensor *tensor) {
    return tensor->strides[ROW_AXIS] == tensor->dims[COLUMN_AXIS] * tensor->strides[COLUMN_AXIS];
}

bool suits_winograd(const Window *window, const Tensor *x, const Tensor *filter, const Tensor *y) {
    int64_t read = x->dims[CHANNEL_AXIS], rows = y->dims[ROW_AXIS], columns = y->dims[COLUMN_AXIS];
    if (filter->dims[ROW_AXIS] != 3 || filter->dims[COLUMN_AXIS] != 3 || window->step[1] != 1 ||
        window->step[2] != 1 || window->dilation[1] != window->dilation[2] ||
        (window->dilation[1] != 1 && window->dilation[1] != -1) || read < FEWEST_CHANNELS ||
        read > MOST_CHANNELS || y->dims[CHANNEL_AXIS] < FEWEST_CHANNELS || rows < 2 ||
        columns < 2 || strong_consistency || !fits_sheets(window, x, filter, y) ||
        !has_even_positions(filter) || !has_even_positions(y)) {
        return false;
    }
    /* A microkernel for narrower words gains more than this would. */
    const Microkernel *kernel;
    if (choose_microkernel(filter->dtype, x->dtype, DT_F32, &kernel) != ACL_SUCCESS ||
        kernel->packed != DT_F32 || kernel->tile_columns % LANE_KERNELS()->lanes != 0) {
        return false;
    }
    double images = (double)y->dims[IMAGE_AXIS];
    double tiles = images * (double)(ceil_div(rows, 2) * ceil_div(columns, 2));
    return WINOGRAD_POINTS * (tiles + FILTER_COST) < TAPS * images * (double)(rows * columns);
}

/* The lanes are the channels written. The other axes are the channels read and the taps, with
 * whichever lie closer together as the columns. */
static void read_filter(WinogradLoop *loop, const Tensor *filter) {
    loop->filter = images_of(filter, CHANNEL_AXIS);
    Planes *planes = &loop->filter.planes;
    int64_t read = filter->dims[IMAGE_AXIS], stride = filter->strides[IMAGE_AXIS];
    loop->has_taps_last = stride != 1;
    planes->rows = loop->has_taps_last ? read : TAPS;
    planes->columns = loop->has_taps_last ? TAPS : read;
    planes->row_stride = loop->has_taps_last ? stride : planes->column_stride;
    planes->column_stride = loop->has_taps_last ? planes->column_stride : stride;
}

/* Only the shares depend on the threads, and they change no sum. */
static void cut_work(WinogradLoop *loop, int64_t groups) {
    int64_t read = loop->x.planes.channels, written = loop->y.planes.channels;
    int64_t tiles = min_i64(MOST_TILES, MOST_TILE_DEPTH / read);
    loop->block_columns = piece_length(loop->columns, tiles / 2);
    loop->block_rows = piece_length(loop->rows, tiles / loop->block_columns);
    loop->blocks_down = ceil_div(loop->rows, loop->block_rows);
    loop->blocks_across = ceil_div(loop->columns, loop->block_columns);
    loop->depth = round_up(piece_length(read, MOST_DEPTH), GEMM_ALIGNMENT);
    loop->width = round_up(LEAST_WIDTH, loop->kernel->tile_columns);
    int64_t blocks = groups * loop->blocks_down * loop->blocks_across;
    int64_t threads = settings()->threads;
    int64_t wanted = blocks >= 4 * threads ? 1 : threads / gcd(threads, blocks);
    loop->share = round_up(ceil_div(written, wanted), loop->width);
    loop->shares = ceil_div(written, loop->share);
}

static Status correlate(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                        const Tensor *bias, Tensor *y) {
    Tensor one = view_slice(x, IMAGE_AXIS, 0, 1, 1), offsets = {0};
    bool is_flipped = window->dilation[1] < 0;
    WinogradLoop loop = {.x = images_of(x, CHANNEL_AXIS),
                         .y = images_of(y, CHANNEL_AXIS),
                         .x_patches = patches_of(&one, window, filter, y),
                         .filter_patches = patches_of_elements(filter),
                         .top = window->before[1] + (is_flipped ? 2 : 0),
                         .left = window->before[2] + (is_flipped ? 2 : 0),
                         .is_flipped = is_flipped,
                         .image_rows = ceil_div(y->dims[ROW_AXIS], 2),
                         .columns = ceil_div(y->dims[COLUMN_AXIS], 2)};
    loop.rows = y->dims[IMAGE_AXIS] * loop.image_rows;
    TRY(choose_microkernel(filter->dtype, x->dtype, DT_F32, &loop.kernel));
    if (bias != NULL) {
        TRY(stage_input(plan, bias, DT_F32, &offsets));
        loop.bias = images_of(&offsets, CHANNEL_AXIS);
    }
    read_filter(&loop, filter);
    cut_work(&loop, y->dims[GROUP_AXIS]);
    int64_t items = y->dims[GROUP_AXIS] * loop.blocks_down * loop.blocks_across * loop.shares;
    return STEP(
        plan, run_winograd, loop, items,
        product_cost(WINOGRAD_POINTS * block_tiles(&loop), loop.share, x->dims[CHANNEL_AXIS]),
        READS(x), READS(filter), READS(&offsets), WRITES(y), PER_THREAD(scratch_bytes(&loop)));
}

const Method by_winograd = {.correlate = correlate};
