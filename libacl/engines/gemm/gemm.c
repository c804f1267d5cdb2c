/* The loops around the microkernel, as in BLIS with rows and columns exchanged: a block of b is
 * packed for the second-level cache, and a's rows pass by it a few at a time. */
#include "engines/gemm/gemm.h"

#include "base/util.h"
#include "engines/map/move.h"
#include "settings/settings.h"

#include <string.h>

enum {
    MAX_DEPTH = 384,    /* of a block of b */
    MAX_COLUMNS = 1024, /* of the same */
    MAX_ROWS = 480,     /* of a block of c that is summed in scratch */
    SKINNY_ROWS = 12,
    SKINNY_DEPTH = 1536,
    FEW_ROWS = 96, /* for which b is used so briefly that it is better packed in small blocks */
    SMALL_BLOCK_BYTES = 128 << 10,
};

typedef struct Scratch {
    float *a, *b, *c;
} Scratch;

static int64_t a_floats(int64_t depth) {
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
    return min_i64(block_width(kernel, columns) * max_i64(min_i64(depth, MAX_DEPTH), SKINNY_ROWS),
                   round_up(block_bytes() / (int64_t)sizeof(float), GEMM_ALIGNMENT));
}

/* `packed_depth` is 0 if b is not packed. */
static int64_t scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                             int64_t depth, int64_t packed_depth) {
    int64_t floats = a_floats(depth) + b_floats(kernel, columns, packed_depth) +
                     min_i64(rows, MAX_ROWS) * block_width(kernel, columns);
    return floats * (int64_t)sizeof(float) + 64;
}

int64_t gemm_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                           int64_t depth) {
    return scratch_bytes(kernel, rows, columns, depth, depth);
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
                     product->beta};
}

bool product_is_skinny(const Product *product) {
    const Microkernel *kernel = product->kernel;
    return product->depth == 0 || (product->rows <= SKINNY_ROWS && kernel->reads_in_place != NULL &&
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

/* As few pieces of at most `limit` as will do, all about equal. */
static int64_t even_piece(int64_t length, int64_t limit, int64_t multiple) {
    return round_up(ceil_div(length, max_i64(ceil_div(length, limit), 1)), multiple);
}

static int64_t block_depth(const Product *product) {
    return even_piece(product->depth, MAX_DEPTH, product->kernel->depth_multiple);
}

static void multiply_packed(const Product *product, Rectangle block, GemmResult result,
                            const Scratch *scratch) {
    const Microkernel *kernel = product->kernel;
    int64_t step = block_depth(product);
    bool a_is_packed = dtype_size(kernel->packed) == sizeof(float) &&
                       matrix_has_rows_of(&product->a, kernel->packed);
    int64_t strip = a_is_packed ? block.rows : microkernel_strip_rows(kernel);
    for (int64_t at = 0; at < product->depth; at += step) {
        int64_t depth = min_i64(step, product->depth - at);
        Panels b = PANELS(scratch->b, depth, block.columns, kernel->tile_columns);
        kernel->pack_b(&product->b, at, block.column, &b);
        for (int64_t row = 0; row < block.rows; row += strip) {
            Rectangle of_a = {block.row + row, at, min_i64(strip, block.rows - row), depth};
            Strip a = kernel->pack_a(&product->a, of_a, scratch->a);
            GemmResult own = result;
            own.to += row * own.to_row;
            own.addend = own.addend != NULL ? own.addend + row * own.addend_row : NULL;
            microkernel_multiply(kernel, of_a.rows, a, &b, &own);
        }
        result = (GemmResult){result.to, result.to, result.to_row, result.to_row, result.alpha, 1};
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
    int64_t step = SKINNY_DEPTH * (SKINNY_ROWS / min_i64(product->rows, SKINNY_ROWS));
    for (int64_t at = 0; at < product->depth; at += step) {
        own.depth = min_i64(step, product->depth - at);
        Rectangle of_a = {block.row, at, block.rows, own.depth};
        own.a = accumulator_rows(kernel, &product->a, of_a, scratch->a, &own.a_row);
        microkernel_multiply_skinny(kernel, &product->b, at, block.column, &own);
    }
    kernel->finish(block.rows, block.columns, own.sums, own.sums_row, &result);
}

static void store_block(const Product *product, Rectangle block, const float *from,
                        int64_t from_row) {
    const Matrix *c = &product->c;
    DType accumulator = product->kernel->accumulator;
    int64_t size = dtype_size(c->dtype);
    CopyTile *copy = COPY_KERNELS()->tile[__builtin_ctzll((uint64_t)size)];
    char *to = matrix_at(c, block.row, block.column);
    if (c->dtype == accumulator) {
        copy(block.rows, block.columns, to, c->row_stride * size, c->column_stride * size,
             (const char *)from, from_row * size, size);
        return;
    }
    MapFunction *convert = CONVERT_KERNELS()->convert[accumulator][c->dtype];
    for (int64_t row = 0; row < block.rows; row++, to += c->row_stride * size) {
        float converted[MAX_COLUMNS];
        const void *sums = from + row * from_row;
        convert(block.columns, c->column_stride == 1 ? to : (char *)converted, &sums);
        if (c->column_stride != 1) {
            copy(1, block.columns, to, 0, c->column_stride * size, (char *)converted, 0, size);
        }
    }
}

static void multiply_block(const Product *product, Rectangle block, const Scratch *scratch) {
    GemmResult result = {.to = scratch->c,
                         .to_row = round_up(block.columns, GEMM_ALIGNMENT),
                         .alpha = product->alpha,
                         .beta = product->beta};
    bool in_place = matrix_has_rows_of(&product->c, product->kernel->accumulator);
    if (in_place) {
        result.to = matrix_at(&product->c, block.row, block.column);
        result.to_row = product->c.row_stride;
    }
    if (product->addend.data != NULL && product->beta != 0) {
        result.addend = accumulator_rows(product->kernel, &product->addend, block, scratch->c,
                                         &result.addend_row);
    }
    (product_is_skinny(product) ? multiply_skinny : multiply_packed)(product, block, result,
                                                                     scratch);
    if (!in_place) {
        store_block(product, block, result.to, result.to_row);
    }
}

/* Whole panels, as many as the cache is to hold. */
static int64_t block_columns(const Product *product, Rectangle part) {
    int64_t width = product->kernel->tile_columns;
    int64_t bytes = part.rows <= FEW_ROWS ? SMALL_BLOCK_BYTES : block_bytes();
    int64_t most = min_i64(bytes / (block_depth(product) * (int64_t)sizeof(float)), MAX_COLUMNS);
    return even_piece(part.columns, max_i64(most / width, 1) * width, width);
}

static int64_t block_rows(const Product *product, Rectangle part) {
    DType accumulator = product->kernel->accumulator;
    bool in_place =
        matrix_has_rows_of(&product->c, accumulator) &&
        (product->addend.data == NULL || matrix_has_rows_of(&product->addend, accumulator));
    return in_place ? part.rows
                    : even_piece(part.rows, MAX_ROWS, microkernel_strip_rows(product->kernel));
}

void gemm_rectangle(const Product *product, Rectangle part, void *memory) {
    Scratch scratch = {.a = (float *)(((uintptr_t)memory + 63) & ~(uintptr_t)63)};
    scratch.b = scratch.a + a_floats(product->depth);
    bool is_skinny = product_is_skinny(product);
    scratch.c = scratch.b + b_floats(product->kernel, part.columns, is_skinny ? 0 : product->depth);

    int64_t rows = is_skinny ? SKINNY_ROWS : block_rows(product, part);
    int64_t columns = is_skinny ? MAX_COLUMNS : block_columns(product, part);
    for (int64_t column = 0; column < part.columns; column += columns) {
        for (int64_t row = 0; row < part.rows; row += rows) {
            Rectangle block = {part.row + row, part.column + column, min_i64(rows, part.rows - row),
                               min_i64(columns, part.columns - column)};
            multiply_block(product, block, &scratch);
        }
    }
}
