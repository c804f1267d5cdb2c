/* The loops around the microkernel, as in BLIS with rows and columns exchanged: a block of b is
 * packed for the second-level cache, and a's rows pass by it a few at a time. */
#include "engines/gemm/gemm.h"

#include "base/util.h"
#include "engines/gemm/lookahead.h"
#include "engines/gemm/unit_gemm.h"
#include "settings/settings.h"

#include <string.h>

enum {
    MAX_DEPTH = 384,                 /* of a block of b */
    MAX_COLUMNS = MAX_BLOCK_COLUMNS, /* of the same */
    MAX_HELD = 640 << 10,            /* words for a block's rows: their sums, and a if it is kept */
    KEPT_ROWS = 384,                 /* for which keeping a saves more than packing b again costs */
    SKINNY_ROWS = 12,
    SKINNY_DEPTH = 1536,
    MOST_SKINNY_ROWS = 16, /* if b is floating, and has contiguous rows */
    LEAST_SKINNY_DEPTH = SKINNY_ROWS * SKINNY_DEPTH / MOST_SKINNY_ROWS,
    FEW_ROWS = 96, /* for which b is used so briefly that it is better packed in small blocks */
    SMALL_BLOCK_BYTES = 128 << 10,
    STREAMED_STRIPS = 2,
    STREAMED_COLUMNS = 64,
};

typedef struct Scratch {
    float *a, *b, *c;
    float *kept; /* null, or a block's rows of a, which its first columns pack for the others */
    bool has_kept;
} Scratch;

static int64_t strip_floats(int64_t depth) {
    _Static_assert(SKINNY_ROWS * SKINNY_DEPTH <= MAX_STRIP_ROWS * MAX_DEPTH, "a skinny a must fit");
    return MAX_STRIP_ROWS * round_up(min_i64(depth, MAX_DEPTH), GEMM_ALIGNMENT);
}

static int64_t a_floats(const Microkernel *kernel, int64_t rows, int64_t depth) {
    return strip_floats(depth) * (rows > microkernel_strip_rows(kernel) ? STREAMED_STRIPS : 1);
}

static int64_t block_width(const Microkernel *kernel, int64_t columns) {
    return round_up(round_up(min_i64(columns, MAX_COLUMNS), kernel->tile_columns), GEMM_ALIGNMENT);
}

/* Of packed b. The rest of the cache is for the rows of a and c that pass through. */
static int64_t block_bytes(void) {
    return max_i64(settings()->cache_bytes * 6 / 10, 256 << 10);
}

/* A skinny product keeps its sums here. */
static int64_t b_floats(const Microkernel *kernel, int64_t columns, int64_t depth) {
    return min_i64(block_width(kernel, columns) *
                       max_i64(min_i64(depth, MAX_DEPTH), MOST_SKINNY_ROWS),
                   round_up(block_bytes() / (int64_t)sizeof(float), GEMM_ALIGNMENT));
}

static int64_t held_floats(const Microkernel *kernel, int64_t rows, int64_t columns,
                           int64_t depth) {
    int64_t row = block_width(kernel, columns) + round_up(min_i64(depth, MAX_HELD), GEMM_ALIGNMENT);
    return min_i64(min_i64(rows, MAX_HELD) * row, MAX_HELD);
}

/* `packed_depth` is 0 if b is not packed. */
static int64_t scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                             int64_t depth, int64_t packed_depth) {
    int64_t floats = a_floats(kernel, rows, depth) + b_floats(kernel, columns, packed_depth) +
                     held_floats(kernel, rows, columns, packed_depth);
    return floats * (int64_t)sizeof(float) + 64;
}

int64_t gemm_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                           int64_t depth) {
    return kernel->uses_matrix_unit ? max_i64(unit_gemm_scratch_bytes(kernel, rows, columns, depth),
                                              scratch_bytes(kernel, rows, columns, depth, 0))
                                    : scratch_bytes(kernel, rows, columns, depth, depth);
}

int64_t gemm_skinny_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                                  int64_t depth) {
    return scratch_bytes(kernel, rows, columns, depth, 0);
}

Product product_transposed(const Product *product) {
    return (Product){product->kernel,
                     product->columns,
                     product->rows,
                     product->depth,
                     matrix_transposed(product->b),
                     matrix_transposed(product->a),
                     matrix_transposed(product->addend),
                     matrix_transposed(product->c),
                     product->alpha,
                     product->beta,
                     product->is_always_packed};
}

bool product_is_skinny(const Product *product) {
    const Microkernel *kernel = product->kernel;
    bool takes_more = kernel->packed == DT_F32 && product->b.column_stride == 1 &&
                      dtype_category(product->b.dtype) == CATEGORY_FLOAT;
    return product->depth == 0 || (product->rows <= (takes_more ? MOST_SKINNY_ROWS : SKINNY_ROWS) &&
                                   !product->is_always_packed && kernel->reads_in_place != NULL &&
                                   kernel->reads_in_place(&product->b, product->depth));
}

/* A block as rows of the accumulator's type: where it lies, or else in `buffer`. */
static const float *accumulator_rows(const Microkernel *kernel, const Matrix *matrix,
                                     Rectangle block, float *buffer, int64_t *row_stride) {
    if (matrix_has_rows_of(matrix, kernel->accumulator)) {
        *row_stride = matrix->row_stride;
        return matrix_at(matrix, block.row, block.column);
    }
    *row_stride = round_up(block.columns, GEMM_ALIGNMENT);
    kernel->convert(matrix, block.row, block.column,
                    &PANELS(buffer, block.rows, block.columns, *row_stride));
    return buffer;
}

static int64_t block_depth(const Product *product) {
    return even_piece(product->depth, MAX_DEPTH, product->kernel->depth_multiple);
}

/* One panel, a tile at a time, with `share` fetches before each: a burst of them would stall. */
static void multiply_fetching(const Microkernel *kernel, int64_t rows, const Strip *strips,
                              int64_t strip, const Panels *b, GemmResult result, Lookahead *ahead,
                              int64_t share) {
    for (; rows > 0; rows -= strip, strips++) {
        Strip a = *strips;
        for (int64_t left = min_i64(rows, strip), height; left > 0; left -= height) {
            /* The kernel gets a low last tile with the one before it, and may even them out. */
            height = left < 2 * kernel->tile_rows ? left : kernel->tile_rows;
            fetch_runs(ahead, height > kernel->tile_rows ? 2 * share : share);
            microkernel_multiply(kernel, height, a, b, &result);
            a.data += height * a.row;
            result = gemm_result_from(&result, height, 0);
        }
    }
}

/* With few rows and a b that no cache holds, the wait for b would be much of the time. A product so
 * shallow that c is larger than b gains nothing. */
static bool is_streamed(const Product *product, Rectangle part) {
    const Matrix *b = &product->b;
    return b->pack == NULL && dtype_category(b->dtype) == CATEGORY_FLOAT &&
           (b->column_stride == 1 || b->row_stride == 1) && product->depth > product->rows &&
           part.rows <= STREAMED_STRIPS * microkernel_strip_rows(product->kernel) &&
           product->depth * product->columns > settings()->cache_bytes / dtype_size(b->dtype);
}

/* The sums of multiply_packed. But a is packed only once, a panel of b is used while it is in the
 * first-level cache, and each narrow block of b is fetched while the one before is multiplied. */
static void multiply_streamed(const Product *product, Rectangle block, GemmResult result,
                              const Scratch *scratch) {
    const Microkernel *kernel = product->kernel;
    int64_t step = block_depth(product), strip = microkernel_strip_rows(kernel);
    int64_t panel = kernel->tile_columns;
    int64_t width = product->b.column_stride == 1 ? round_up(STREAMED_COLUMNS, panel) : panel;
    int64_t tiles = ceil_div(block.rows, kernel->tile_rows) * (width / panel);
    for (int64_t at = 0; at < product->depth; at += step) {
        int64_t depth = min_i64(step, product->depth - at);
        Strip strips[STREAMED_STRIPS];
        for (int64_t i = 0; i * strip < block.rows; i++) {
            Rectangle of_a = {block.row + i * strip, at, min_i64(strip, block.rows - i * strip),
                              depth};
            strips[i] =
                kernel->pack_a(&product->a, of_a, scratch->a + i * strip_floats(product->depth));
        }
        for (int64_t column = 0; column < block.columns; column += width) {
            bool wraps = column + width >= block.columns;
            Rectangle next = {.row = wraps ? at + depth : at, .column = wraps ? 0 : column + width};
            next.rows = min_i64(step, product->depth - next.row);
            next.columns = min_i64(width, block.columns - next.column);
            next.column += block.column;
            Lookahead ahead = lookahead_of(&product->b, next);
            int64_t share = ceil_div(ahead.runs, tiles);
            int64_t end = min_i64(column + width, block.columns);
            for (int64_t first = column; first < end; first += panel) {
                Panels b = PANELS(scratch->b, depth, min_i64(panel, end - first), panel);
                kernel->pack_b(&product->b, at, block.column + first, &b);
                multiply_fetching(kernel, block.rows, strips, strip, &b,
                                  gemm_result_from(&result, 0, first), &ahead, share);
            }
        }
        result = gemm_result_adding(result.to, result.to_row, result.alpha);
    }
}

/* Whether a's rows all but fill one panel, and b would be transposed in packing. */
static bool is_turned(const Product *product, Rectangle part) {
    const Microkernel *kernel = product->kernel;
    return kernel->multiply_turned != NULL && product->a.pack == NULL && product->b.pack == NULL &&
           dtype_category(product->b.dtype) == CATEGORY_FLOAT && product->b.row_stride == 1 &&
           part.rows <= kernel->tile_columns && part.rows > kernel->tile_columns * 3 / 4 &&
           part.columns >= 4 * part.rows;
}

/* The sums of multiply_packed, with b read where it lies. */
static void multiply_turned(const Product *product, Rectangle block, GemmResult result,
                            const Scratch *scratch) {
    const Microkernel *kernel = product->kernel;
    Matrix transposed = matrix_transposed(product->a);
    for (int64_t at = 0, step = block_depth(product); at < product->depth; at += step) {
        Rectangle of_b = {at, block.column, min_i64(step, product->depth - at), block.columns};
        Panels a = PANELS(scratch->b, of_b.rows, block.rows, kernel->tile_columns);
        kernel->convert(&transposed, at, block.row, &a);
        microkernel_multiply_turned(kernel, &a, &product->b, of_b, &result);
        result = gemm_result_adding(result.to, result.to_row, result.alpha);
    }
}

static void multiply_skinny(const Product *product, Rectangle block, GemmResult result,
                            const Scratch *scratch) {
    const Microkernel *kernel = product->kernel;
    SkinnyProduct own = {.rows = block.rows,
                         .columns = block.columns,
                         .sums = scratch->b,
                         .sums_row = round_up(block.columns, GEMM_ALIGNMENT)};
    memset(own.sums, 0, (size_t)(own.rows * own.sums_row) * sizeof(float));
    int64_t step = product->rows > SKINNY_ROWS ? LEAST_SKINNY_DEPTH
                                               : SKINNY_DEPTH * (SKINNY_ROWS / product->rows);
    for (int64_t at = 0; at < product->depth; at += step) {
        own.depth = min_i64(step, product->depth - at);
        Rectangle of_a = {block.row, at, block.rows, own.depth};
        own.a = accumulator_rows(kernel, &product->a, of_a, scratch->a, &own.a_row);
        microkernel_multiply_skinny(kernel, &product->b, at, block.column, &own);
    }
    kernel->finish(block.rows, block.columns, own.sums, own.sums_row, &result);
}

static bool has_rows_of_sums(const Product *product) {
    return matrix_has_rows_of(&product->c, product->kernel->accumulator);
}

/* Whether the microkernel can write the finished sums there. */
static bool takes_sums(const Product *product) {
    const Matrix *c = &product->c;
    return has_rows_of_sums(product) ||
           (product->kernel->narrows && dtype_is_half(c->dtype) && c->column_stride == 1);
}

/* Where another thread may have the rest of c's rows, its core fetches past its own columns. So
 * only finished sums go there. */
static bool sums_in_scratch(const Product *product, Rectangle part) {
    return !has_rows_of_sums(product) ||
           (part.columns < product->columns && product->depth > MAX_DEPTH);
}

/* Few enough to stay in the first-level cache, unless it takes more to fill a's lines. */
static int64_t strip_rows(const Product *product) {
    int64_t most = microkernel_strip_rows(product->kernel);
    bool by_rows = product->a.pack == NULL && product->a.column_stride == 1;
    return by_rows ? min_i64(2 * product->kernel->tile_rows, most) : most;
}

/* Kept blocks of depth lie one after another, and the rows within each do. */
static Strip strip_of(const Product *product, Rectangle block, Rectangle of_a,
                      const Scratch *scratch) {
    if (scratch->kept == NULL) {
        return product->kernel->pack_a(&product->a, of_a, scratch->a);
    }
    int64_t width = round_up(of_a.columns, GEMM_ALIGNMENT);
    float *rows = scratch->kept + of_a.column * block.rows + (of_a.row - block.row) * width;
    if (!scratch->has_kept) {
        product->kernel->convert(&product->a, of_a.row, of_a.column,
                                 &PANELS(rows, of_a.rows, of_a.columns, width));
    }
    return (Strip){rows, width, 1};
}

static void multiply_packed(const Product *product, Rectangle block, GemmResult result,
                            const Scratch *scratch) {
    const Microkernel *kernel = product->kernel;
    int64_t step = block_depth(product), strip = strip_rows(product);
    for (int64_t at = 0; at < product->depth; at += step) {
        int64_t depth = min_i64(step, product->depth - at);
        Panels b = PANELS(scratch->b, depth, block.columns, kernel->tile_columns);
        kernel->pack_b(&product->b, at, block.column, &b);
        if (at + depth == product->depth && takes_sums(product)) {
            result.to = matrix_at(&product->c, block.row, block.column);
            result.to_row = product->c.row_stride;
            result.half = product->c.dtype;
        }
        for (int64_t row = 0, height; row < block.rows; row += height) {
            /* The kernel gets a low last tile with those before it, and may even them out. */
            int64_t left = block.rows - row;
            height = left < min_i64(strip + kernel->tile_rows, MAX_STRIP_ROWS) ? left : strip;
            Rectangle of_a = {block.row + row, at, height, depth};
            GemmResult own = gemm_result_from(&result, row, 0);
            microkernel_multiply(kernel, height, strip_of(product, block, of_a, scratch), &b, &own);
        }
        result = gemm_result_adding(result.to, result.to_row, result.alpha);
    }
}

typedef void Multiply(const Product *product, Rectangle block, GemmResult result,
                      const Scratch *scratch);

static void multiply_block(const Product *product, Multiply *multiply, Rectangle block,
                           bool in_place, const Scratch *scratch) {
    GemmResult result = {.to = scratch->c,
                         .to_row = round_up(block.columns, GEMM_ALIGNMENT),
                         .alpha = product->alpha,
                         .beta = product->beta};
    if (in_place) {
        result.to = matrix_at(&product->c, block.row, block.column);
        result.to_row = product->c.row_stride;
    }
    _Alignas(LINE_BYTES) float bias[MAX_COLUMNS];
    if (product->addend.data != NULL && product->beta != 0) {
        bool is_bias = product->addend.row_stride == 0;
        Rectangle distinct = {block.row, block.column, is_bias ? 1 : block.rows, block.columns};
        result.addend = accumulator_rows(product->kernel, &product->addend, distinct,
                                         is_bias ? bias : scratch->c, &result.addend_row);
        result.addend_row = is_bias ? 0 : result.addend_row;
    }
    multiply(product, block, result, scratch);
    if (!in_place && !(multiply == multiply_packed && takes_sums(product))) {
        gemm_store_block(product, block, result.to, result.to_row);
    }
}

/* Whole panels, as many as the cache is to hold. */
static int64_t block_columns(const Product *product, Rectangle part) {
    int64_t width = product->kernel->tile_columns;
    int64_t bytes = part.rows <= FEW_ROWS ? SMALL_BLOCK_BYTES : block_bytes();
    int64_t most = min_i64(bytes / (block_depth(product) * (int64_t)sizeof(float)), MAX_COLUMNS);
    return even_piece(part.columns, max_i64(most / width, 1) * width, width);
}

/* How many of a block's sums in each row need scratch. */
static int64_t held_sums(const Product *product, int64_t columns, bool in_place) {
    const Matrix *addend = &product->addend;
    bool converts = addend->data != NULL && addend->row_stride != 0 &&
                    !matrix_has_rows_of(addend, product->kernel->accumulator);
    return in_place && !converts ? 0 : round_up(columns, GEMM_ALIGNMENT);
}

/* If each takes `words` of scratch. */
static int64_t block_rows(const Product *product, Rectangle part, int64_t words) {
    int64_t strip = microkernel_strip_rows(product->kernel);
    int64_t most = words > 0 ? MAX_HELD / words : part.rows;
    return part.rows <= most ? part.rows : even_piece(part.rows, most / strip * strip, strip);
}

/* Whether to pack a once for all blocks of columns, which takes `words` of scratch a row. */
static bool keeps_a(const Product *product, Rectangle part, int64_t columns, int64_t words) {
    const Matrix *a = &product->a;
    bool is_converted_only = a->pack == NULL && a->column_stride == 1;
    return product->kernel->packed == DT_F32 && !matrix_has_rows_of(a, DT_F32) &&
           part.columns > columns &&
           MAX_HELD / words >= (is_converted_only ? part.rows : min_i64(part.rows, KEPT_ROWS));
}

int64_t gemm_block_columns(void) {
    return min_i64(block_bytes() / (MAX_DEPTH * (int64_t)sizeof(float)), MAX_COLUMNS);
}

void gemm_rectangle(const Product *product, Rectangle part, void *memory) {
    if (product->kernel->uses_matrix_unit && !product_is_skinny(product)) {
        unit_gemm_rectangle(product, part, memory);
        return;
    }
    Scratch scratch = {.a = (float *)(((uintptr_t)memory + 63) & ~(uintptr_t)63)};
    scratch.b = scratch.a + a_floats(product->kernel, part.rows, product->depth);
    bool is_skinny = product_is_skinny(product);
    scratch.c = scratch.b + b_floats(product->kernel, part.columns, is_skinny ? 0 : product->depth);

    Multiply *multiply = is_skinny                    ? multiply_skinny
                         : is_turned(product, part)   ? multiply_turned
                         : is_streamed(product, part) ? multiply_streamed
                                                      : multiply_packed;
    int64_t columns = multiply == multiply_packed ? block_columns(product, part) : MAX_COLUMNS;
    bool in_place =
        multiply == multiply_packed ? !sums_in_scratch(product, part) : has_rows_of_sums(product);
    int64_t sums = held_sums(product, columns, in_place);
    int64_t with_a = sums + round_up(product->depth, GEMM_ALIGNMENT);
    bool keeps = multiply == multiply_packed && keeps_a(product, part, columns, with_a);
    int64_t rows = is_skinny ? MOST_SKINNY_ROWS : block_rows(product, part, keeps ? with_a : sums);
    scratch.kept = keeps ? scratch.c + min_i64(rows, part.rows) * sums : NULL;
    for (int64_t row = 0; row < part.rows; row += rows) {
        for (int64_t column = 0; column < part.columns; column += columns) {
            scratch.has_kept = column > 0;
            Rectangle block = {part.row + row, part.column + column, min_i64(rows, part.rows - row),
                               min_i64(columns, part.columns - column)};
            multiply_block(product, multiply, block, in_place, &scratch);
        }
    }
}
