/* The loops around the microkernel, as in BLIS with rows and columns exchanged: a block of b is
 * packed for the second-level cache, and a's rows pass by it a few at a time. */
#include "engines/gemm/gemm.h"

#include "base/util.h"
#include "engines/gemm/lookahead.h"
#include "engines/gemm/unit_gemm.h"
#include "settings/settings.h"

#include <string.h>

enum {
    MAX_DEPTH = MAX_BLOCK_DEPTH,     /* of a block of b */
    MAX_COLUMNS = MAX_BLOCK_COLUMNS, /* of the same */
    MAX_HELD = 640 << 10,            /* words for a block's rows: their sums, and a if it is kept */
    KEPT_ROWS = 640,                 /* of a block that keeps a, if there are so many */
    KEPT_COLUMNS = 960, /* the most that share what it keeps; a row is not a page long */
    SKINNY_ROWS = 12,
    SKINNY_DEPTH = 1536,
    MOST_SKINNY_ROWS = 16, /* if b is floating, and has contiguous rows */
    LEAST_SKINNY_DEPTH = SKINNY_ROWS * SKINNY_DEPTH / MOST_SKINNY_ROWS,
    FEW_ROWS = 96, /* for which b is used so briefly that it is better packed in small blocks */
    SMALL_BLOCK_BYTES = 128 << 10,
    FETCHING_ROWS = 108, /* the last of a block, during which the next block of b is fetched */
};

typedef struct Scratch {
    float *a, *b, *c;
    float *kept; /* null, or a block of a, which the first columns pack for the others */
} Scratch;

static int64_t strip_floats(int64_t depth) {
    _Static_assert(SKINNY_ROWS * SKINNY_DEPTH <= MAX_STRIP_ROWS * MAX_DEPTH, "a skinny a must fit");
    return MAX_STRIP_ROWS * round_up(min_i64(depth, MAX_DEPTH), GEMM_ALIGNMENT);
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
    int64_t row =
        block_width(kernel, columns) + round_up(min_i64(depth, MAX_DEPTH), GEMM_ALIGNMENT);
    return min_i64(min_i64(rows, MAX_HELD) * row, MAX_HELD);
}

/* `packed_depth` is 0 if b is not packed. */
static int64_t scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                             int64_t depth, int64_t packed_depth) {
    int64_t floats = strip_floats(depth) + b_floats(kernel, columns, packed_depth) +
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

/* Whether it lies in memory as floating-point numbers. */
static bool is_plain(const Matrix *matrix) {
    return matrix->pack == NULL && dtype_category(matrix->dtype) == CATEGORY_FLOAT;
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

/* The last block of depth sends its sums to c, if it can. */
static GemmResult result_at_depth(const Product *product, Rectangle block, GemmResult result,
                                  int64_t end) {
    if (end == product->depth && takes_sums(product)) {
        result.to = matrix_at(&product->c, block.row, block.column);
        result.to_row = product->c.row_stride;
        result.half = product->c.dtype;
    }
    return result;
}

/* Turning saves transposing b, which takes as long as 9 rows do, or 6 for a half type. It costs the
 * lanes that a's rows leave empty, and 28 steps of depth to turn each block of sums back. Float32
 * can use half a panel. */
static bool gains_by_turning(const Product *product, int64_t rows) {
    int64_t panel = product->kernel->tile_columns;
    bool is_half = dtype_is_half(product->b.dtype);
    int64_t empty = round_up(rows, is_half ? panel : panel / 2) - rows;
    int64_t back = rows * 28 / block_depth(product);
    return (rows <= panel && rows > panel * 3 / 4) || empty + back < (is_half ? 6 : 9);
}

static bool is_turned(const Product *product, Rectangle part) {
    return product->kernel->multiply_turned != NULL && product->a.pack == NULL &&
           is_plain(&product->b) && product->b.row_stride == 1 && part.rows <= MAX_TURNED_ROWS &&
           part.columns >= 4 * part.rows && gains_by_turning(product, part.rows);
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
        result = result_at_depth(product, block, result, at + of_b.rows);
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

/* Where another thread may have the rest of c's rows, its core fetches past its own columns. So
 * only finished sums go there. */
static bool sums_in_scratch(const Product *product, Rectangle part) {
    return product->depth <= MAX_DEPTH
               ? !takes_sums(product)
               : !has_rows_of_sums(product) || part.columns < product->columns;
}

/* If they are packed, few enough to stay in the first-level cache, unless it takes more to fill
 * a's lines. */
static int64_t strip_rows(const Product *product, bool packs_a) {
    int64_t most = microkernel_strip_rows(product->kernel);
    bool by_rows = product->a.pack == NULL && product->a.column_stride == 1;
    return packs_a && by_rows ? min_i64(2 * product->kernel->tile_rows, most) : most;
}

/* Whole panels, as many as the cache is to hold. Plain operands leave room for the next block. */
static int64_t packed_columns(const Product *product, Rectangle part) {
    int64_t width = product->kernel->tile_columns;
    int64_t bytes = part.rows <= FEW_ROWS                            ? SMALL_BLOCK_BYTES
                    : is_plain(&product->a) && is_plain(&product->b) ? block_bytes() * 2 / 3
                                                                     : block_bytes();
    int64_t most = min_i64(bytes / (block_depth(product) * (int64_t)sizeof(float)), MAX_COLUMNS);
    return even_piece(part.columns, max_i64(most / width, 1) * width, width);
}

/* All of a block's rows, at one block of depth, with one packed block of b. */
typedef struct Pass {
    Rectangle of_a;
    Panels b;
    Lookahead next_b;
    bool is_first; /* of those with these rows of a */
} Pass;

static Strip strip_of(const Product *product, const Pass *pass, Rectangle of_a,
                      const Scratch *scratch) {
    if (scratch->kept == NULL) {
        return product->kernel->pack_a(&product->a, of_a, scratch->a);
    }
    int64_t width = round_up(of_a.columns, GEMM_ALIGNMENT);
    float *rows = scratch->kept + (of_a.row - pass->of_a.row) * width;
    if (pass->is_first) {
        product->kernel->convert(&product->a, of_a.row, of_a.column,
                                 &PANELS(rows, of_a.rows, of_a.columns, width));
    }
    return (Strip){rows, width, 1};
}

/* The tiles fetch what is packed next, so that packing does not wait for memory. */
static void multiply_pass(const Product *product, Pass *pass, const GemmResult *result,
                          const Scratch *scratch) {
    const Microkernel *kernel = product->kernel;
    bool packs_a = !matrix_has_rows_of(&product->a, kernel->packed) && pass->is_first;
    int64_t strip = strip_rows(product, packs_a);
    Upcoming upcoming = {0};
    Panels b = pass->b;
    b.upcoming = &upcoming;
    Rectangle of_a = pass->of_a;
    for (int64_t left = of_a.rows; left > 0; left -= of_a.rows, of_a.row += of_a.rows) {
        /* The kernel gets a low last tile with those before it, and may even them out. */
        of_a.rows = left < min_i64(strip + kernel->tile_rows, MAX_STRIP_ROWS) ? left : strip;
        if (packs_a) {
            Rectangle below = {of_a.row + of_a.rows, of_a.column, min_i64(strip, left - of_a.rows),
                               of_a.columns};
            upcoming.a = lookahead_of(&product->a, below);
        }
        if (left <= FETCHING_ROWS) {
            upcoming.b = lookahead_share(&pass->next_b, left / of_a.rows);
        }
        GemmResult own = gemm_result_from(result, of_a.row - pass->of_a.row, 0);
        microkernel_multiply(kernel, of_a.rows, strip_of(product, pass, of_a, scratch), &b, &own);
    }
}

/* The part of b that is packed after `of_b`, in this block of c or else in the one to its right. */
static Rectangle packed_after(const Product *product, Rectangle block, Rectangle of_b,
                              int64_t width) {
    int64_t done = of_b.column + of_b.columns, end = block.column + block.columns;
    Rectangle across = {of_b.row, block.column, of_b.rows, block.columns};
    Rectangle next = done < end ? (Rectangle){of_b.row, done, of_b.rows, end - done}
                                : next_block_of_b(across, product->depth, block_depth(product),
                                                  product->columns);
    next.columns = min_i64(next.columns, width);
    return next;
}

/* A block takes several passes across if a is kept. */
static void multiply_packed(const Product *product, Rectangle block, GemmResult result,
                            const Scratch *scratch) {
    const Microkernel *kernel = product->kernel;
    int64_t step = block_depth(product), width = packed_columns(product, block);
    for (int64_t at = 0; at < product->depth; at += step) {
        int64_t depth = min_i64(step, product->depth - at);
        result = result_at_depth(product, block, result, at + depth);
        for (int64_t first = 0; first < block.columns; first += width) {
            Rectangle of_b = {at, block.column + first, depth,
                              min_i64(width, block.columns - first)};
            Pass pass = {.of_a = {block.row, at, block.rows, depth},
                         .b = PANELS(scratch->b, depth, of_b.columns, kernel->tile_columns),
                         .is_first = first == 0 || scratch->kept == NULL};
            if (is_plain(&product->b)) {
                pass.next_b = lookahead_of(&product->b, packed_after(product, block, of_b, width));
            }
            kernel->pack_b(&product->b, at, of_b.column, &pass.b);
            GemmResult own = gemm_result_from(&result, 0, first);
            multiply_pass(product, &pass, &own, scratch);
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
    if (!in_place && (multiply == multiply_skinny || !takes_sums(product))) {
        gemm_store_block(product, block, result.to, result.to_row);
    }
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

/* Whether to pack a once for several passes. */
static bool keeps_a(const Product *product, Rectangle part) {
    return product->kernel->packed == DT_F32 && !matrix_has_rows_of(&product->a, DT_F32) &&
           part.columns > packed_columns(product, part);
}

/* As many as leave scratch for enough rows. */
static int64_t kept_columns(const Product *product, Rectangle part, bool in_place) {
    int64_t width = product->kernel->tile_columns;
    int64_t room = MAX_HELD / min_i64(part.rows, KEPT_ROWS) - block_depth(product);
    int64_t most = in_place ? KEPT_COLUMNS : min_i64(room, KEPT_COLUMNS);
    return even_piece(part.columns, most / width * width, width);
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
    scratch.b = scratch.a + strip_floats(product->depth);
    bool is_skinny = product_is_skinny(product);
    scratch.c = scratch.b + b_floats(product->kernel, part.columns, is_skinny ? 0 : product->depth);

    Multiply *multiply = is_skinny                  ? multiply_skinny
                         : is_turned(product, part) ? multiply_turned
                                                    : multiply_packed;
    bool is_packed = multiply == multiply_packed, keeps = is_packed && keeps_a(product, part);
    bool in_place = is_packed ? !sums_in_scratch(product, part) : has_rows_of_sums(product);
    int64_t columns = keeps       ? kept_columns(product, part, in_place)
                      : is_packed ? packed_columns(product, part)
                                  : MAX_COLUMNS;
    int64_t sums = held_sums(product, columns, in_place);
    int64_t with_a = sums + round_up(min_i64(product->depth, block_depth(product)), GEMM_ALIGNMENT);
    int64_t rows = is_skinny ? MOST_SKINNY_ROWS : block_rows(product, part, keeps ? with_a : sums);
    scratch.kept = keeps ? scratch.c + min_i64(rows, part.rows) * sums : NULL;
    for (int64_t row = 0; row < part.rows; row += rows) {
        for (int64_t column = 0; column < part.columns; column += columns) {
            Rectangle block = {part.row + row, part.column + column, min_i64(rows, part.rows - row),
                               min_i64(columns, part.columns - column)};
            multiply_block(product, multiply, block, in_place, &scratch);
        }
    }
}
