/* A matrix unit multiplies so fast that waiting for operands would take most of the time. So the
 * sums, the packed block of b and the next block all stay in the second-level cache, and what is
 * packed next is fetched during the arithmetic. */
#include "engines/gemm/unit_gemm.h"

#include "engines/gemm/lookahead.h"
#include "settings/settings.h"

enum {
    MAX_DEPTH = 512, /* 32 rows of it fill two thirds of a first-level cache of 48 KiB */
    MAX_ROWS = 576,
    MIN_COLUMNS = 128,
    MAX_COLUMNS = 512,
};

typedef struct Scratch {
    float *a, *b, *c;
} Scratch;

/* Rows that are a power of two apart would compete for the same sets of the cache. */
static int64_t sums_width(int64_t columns) {
    return round_up(columns, GEMM_ALIGNMENT) + GEMM_ALIGNMENT;
}

/* Operands that are gathered are float32 at first. */
static int64_t a_floats(int64_t depth) {
    return MAX_STRIP_ROWS * unit_row_words(min_i64(depth, MAX_DEPTH));
}

static int64_t b_floats(const Microkernel *kernel, int64_t columns, int64_t depth) {
    return round_up(min_i64(columns, MAX_COLUMNS), kernel->tile_columns) *
           min_i64(depth, MAX_DEPTH);
}

int64_t unit_gemm_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                                int64_t depth) {
    int64_t kept_rows = min_i64(rows, depth > MAX_DEPTH ? MAX_ROWS : MAX_STRIP_ROWS);
    int64_t floats = a_floats(depth) + b_floats(kernel, columns, depth) +
                     kept_rows * sums_width(min_i64(columns, MAX_COLUMNS));
    return floats * (int64_t)sizeof(float) + 64;
}

/* Where a strip's sums go, and what they start from. */
static GemmResult result_of(const Product *product, Rectangle strip, bool is_first, float *sums,
                            float *bias) {
    GemmResult result = {.to = sums, .to_row = sums_width(strip.columns), .alpha = product->alpha};
    if (matrix_has_rows_of(&product->c, DT_F32)) {
        result.to = matrix_at(&product->c, strip.row, strip.column);
        result.to_row = product->c.row_stride;
    }
    if (!is_first) {
        return gemm_result_adding(result.to, result.to_row, result.alpha);
    }
    if (product->addend.data != NULL && product->beta != 0) {
        bool is_bias = product->addend.row_stride == 0;
        Panels rows = PANELS(is_bias ? bias : sums, is_bias ? 1 : strip.rows, strip.columns,
                             sums_width(strip.columns));
        product->kernel->convert(&product->addend, strip.row, strip.column, &rows);
        result.beta = product->beta;
        result.addend = rows.data;
        result.addend_row = is_bias ? 0 : rows.width;
    }
    return result;
}

/* All of `block`'s rows, with one block of b. */
static void multiply_block(const Product *product, Rectangle block, Rectangle of_b, Rectangle next,
                           const Scratch *scratch) {
    const Microkernel *kernel = product->kernel;
    const int64_t height = microkernel_strip_rows(kernel), end = block.row + block.rows;
    const int64_t width = product->depth > MAX_DEPTH ? sums_width(block.columns) : 0;
    const bool is_last = of_b.row + of_b.rows == product->depth;
    _Alignas(LINE_BYTES) float bias[MAX_COLUMNS];
    Panels b = PANELS(scratch->b, of_b.rows, of_b.columns, kernel->tile_columns);
    kernel->pack_b(&product->b, of_b.row, of_b.column, &b);
    Lookahead next_b = lookahead_of(&product->b, next);
    for (int64_t row = block.row; row < end; row += height) {
        Rectangle strip = {row, block.column, min_i64(height, end - row), block.columns};
        Rectangle next_a =
            row + height < end
                ? (Rectangle){row + height, of_b.row, min_i64(height, end - row - height),
                              of_b.rows}
                : (Rectangle){block.row, next.row, min_i64(height, block.rows), next.rows};
        Upcoming upcoming = {lookahead_of(&product->a, next_a),
                             lookahead_share(&next_b, ceil_div(end - row, height)),
                             is_last ? lookahead_of(&product->c, strip) : (Lookahead){0}};
        b.upcoming = &upcoming;
        float *sums = scratch->c + (row - block.row) * width;
        GemmResult result = result_of(product, strip, of_b.row == 0, sums, bias);
        Rectangle of_a = {row, of_b.row, strip.rows, of_b.rows};
        microkernel_multiply(kernel, strip.rows, kernel->pack_a(&product->a, of_a, scratch->a), &b,
                             &result);
        if (result.to == sums && is_last) {
            gemm_store_block(product, strip, sums, result.to_row);
        }
    }
}

void unit_gemm_rectangle(const Product *product, Rectangle part, void *memory) {
    const Microkernel *kernel = product->kernel;
    const int64_t depth = product->depth, panel = kernel->tile_columns;
    Scratch scratch = {.a = (float *)(((uintptr_t)memory + 63) & ~(uintptr_t)63)};
    scratch.b = scratch.a + a_floats(depth);
    scratch.c = scratch.b + b_floats(kernel, part.columns, depth);

    /* With one block of depth no sums are kept, so b is packed once for any number of rows. */
    bool keeps_sums = depth > MAX_DEPTH;
    int64_t step = even_piece(depth, MAX_DEPTH, kernel->depth_multiple);
    int64_t rows =
        keeps_sums ? even_piece(part.rows, MAX_ROWS, microkernel_strip_rows(kernel)) : part.rows;
    int64_t column_bytes =
        (keeps_sums ? rows : 0) * (int64_t)sizeof(float) + 2 * step * dtype_size(kernel->packed);
    int64_t most = settings()->cache_bytes * 3 / 4 / column_bytes / panel * panel;
    int64_t columns =
        even_piece(part.columns, max_i64(min_i64(most, MAX_COLUMNS), MIN_COLUMNS), panel);
    int64_t end = part.column + part.columns;
    for (int64_t row = 0; row < part.rows; row += rows) {
        Rectangle of_b = {0, part.column, min_i64(step, depth), min_i64(columns, part.columns)};
        while (of_b.columns > 0) {
            Rectangle block = {part.row + row, of_b.column, min_i64(rows, part.rows - row),
                               of_b.columns};
            Rectangle next = next_block_of_b(of_b, depth, step, end);
            multiply_block(product, block, of_b, next, &scratch);
            of_b = next;
        }
    }
}
