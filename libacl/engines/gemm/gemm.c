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
    STRIP_ROWS = 48,    /* of a, packed at once: whole tiles, and whole squares to transpose */
    THIN_ROWS = 12,
    THIN_DEPTH = 1536,
    WIDEST_PANEL = 64,
    FEW_ROWS = 96, /* for which b is used so briefly that it is better packed in small blocks */
    SMALL_BLOCK_BYTES = 128 << 10,
};

typedef struct Scratch {
    float *a, *b, *c;
} Scratch;

static int64_t a_floats(int64_t depth) {
    _Static_assert(THIN_ROWS * THIN_DEPTH <= STRIP_ROWS * MAX_DEPTH, "a thin a must fit");
    return STRIP_ROWS * round_up(min_i64(depth, MAX_DEPTH), GEMM_ALIGNMENT);
}

static int64_t block_width(int64_t columns) {
    return round_up(min_i64(columns, MAX_COLUMNS), WIDEST_PANEL);
}

/* Of packed b. The rest of the cache is for the rows of a and c that pass through. */
static int64_t block_bytes(void) {
    return max_i64(settings()->cache_bytes * 6 / 10, 256 << 10);
}

/* A thin product keeps its sums here. */
static int64_t b_floats(int64_t columns, int64_t depth) {
    return min_i64(block_width(columns) * max_i64(min_i64(depth, MAX_DEPTH), THIN_ROWS),
                   block_bytes() / (int64_t)sizeof(float));
}

/* `packed_depth` is 0 if b is not packed. */
static int64_t scratch_bytes(int64_t rows, int64_t columns, int64_t depth, int64_t packed_depth) {
    int64_t floats = a_floats(depth) + b_floats(columns, packed_depth) +
                     min_i64(rows, MAX_ROWS) * block_width(columns);
    return floats * (int64_t)sizeof(float) + 64;
}

int64_t gemm_scratch_bytes(int64_t rows, int64_t columns, int64_t depth) {
    return scratch_bytes(rows, columns, depth, depth);
}

int64_t gemm_thin_scratch_bytes(int64_t rows, int64_t columns, int64_t depth) {
    return scratch_bytes(rows, columns, depth, 0);
}

Product product_transposed(const Product *product) {
    return (Product){product->columns,
                     product->rows,
                     product->depth,
                     matrix_transposed(product->b),
                     matrix_transposed(product->a),
                     matrix_transposed(product->addend),
                     matrix_transposed(product->c),
                     product->alpha,
                     product->beta};
}

static bool is_quantized(const Matrix *matrix) {
    return matrix->pack == NULL && (matrix->dtype == DT_I8 || matrix->dtype == DT_I4);
}

bool product_is_thin(const Product *product) {
    const Matrix *b = &product->b;
    if (is_quantized(b) && product->depth > 0) {
        const Quantized *quantized = b->data;
        return product->rows <= THIN_ROWS && product->depth % QUANTIZED_RUN == 0 &&
               quantized->row_stride == 1 && !quantized->has_offsets;
    }
    return product->depth == 0 || (product->rows <= THIN_ROWS && b->pack == NULL &&
                                   (b->row_stride == 1 || b->column_stride == 1));
}

static int64_t element_size(const Matrix *matrix) {
    return matrix->dtype == DT_F32 ? 4 : 2;
}

static void *element(const Matrix *matrix, int64_t row, int64_t column) {
    return (char *)matrix->data +
           (row * matrix->row_stride + column * matrix->column_stride) * element_size(matrix);
}

static bool has_float_rows(const Matrix *matrix) {
    return matrix->pack == NULL && matrix->dtype == DT_F32 && matrix->column_stride == 1;
}

static void pack(const Matrix *matrix, int64_t row, int64_t column, const Panels *to) {
    if (matrix->pack != NULL) {
        matrix->pack(matrix->data, row, column, to);
    } else if (is_quantized(matrix)) {
        QUANTIZED_KERNELS()->pack(matrix->data, row, column, to);
    } else {
        GEMM_KERNELS()->by_dtype[matrix->dtype].pack(to, element(matrix, row, column),
                                                     matrix->row_stride, matrix->column_stride);
    }
}

/* A block as float32 rows: where it lies, or else in `room`. */
static const float *float_rows(const Matrix *matrix, Rectangle block, float *room,
                               int64_t *row_stride) {
    if (has_float_rows(matrix)) {
        *row_stride = matrix->row_stride;
        return element(matrix, block.row, block.column);
    }
    *row_stride = round_up(block.columns, GEMM_ALIGNMENT);
    pack(matrix, block.row, block.column, &(Panels){room, block.rows, block.columns, *row_stride});
    return room;
}

/* A strip of a for the microkernel, which takes it either way round: packing never transposes it.
 */
static Floats strip_of(const Matrix *a, Rectangle block, float *room) {
    if (a->pack == NULL && a->row_stride == 1 && a->column_stride != 1) {
        Matrix turned = matrix_transposed(*a);
        pack(&turned, block.column, block.row,
             &(Panels){room, block.columns, block.rows, STRIP_ROWS});
        return (Floats){room, 1, STRIP_ROWS};
    }
    Floats strip = {.column = 1};
    strip.data = float_rows(a, block, room, &strip.row);
    return strip;
}

static bool multiplies_pairs(const Product *product) {
    return product->a.dtype == DT_BF16 && product->b.dtype == DT_BF16 &&
           GEMM_KERNELS()->multiply_pairs != NULL && cpu_gains_from_pairs();
}

/* As pack, but `to` ends up with a row for each pair. */
static void pack_pairs(const Matrix *matrix, int64_t row, int64_t column, Panels *to) {
    if (matrix->pack == NULL && (matrix->row_stride == 1 || matrix->column_stride == 1)) {
        int64_t depth = to->rows;
        to->rows = ceil_div(depth, 2);
        PAIR_KERNELS()->pack(to, depth, element(matrix, row, column), matrix->row_stride,
                             matrix->column_stride);
    } else {
        pack(matrix, row, column, to);
        PAIR_KERNELS()->join_rows(to);
    }
}

static Floats strip_of_pairs(const Matrix *a, Rectangle block, float *room) {
    if (a->pack == NULL && a->column_stride == 1 && (a->row_stride | block.columns) % 2 == 0) {
        return (Floats){element(a, block.row, block.column), a->row_stride / 2, 1};
    }
    if (a->pack == NULL && a->row_stride == 1) {
        Matrix turned = matrix_transposed(*a);
        pack_pairs(&turned, block.column, block.row,
                   &(Panels){room, block.columns, block.rows, STRIP_ROWS});
        return (Floats){room, 1, STRIP_ROWS};
    }
    Panels strip = {room, block.rows, block.columns, round_up(block.columns, GEMM_ALIGNMENT)};
    pack(a, block.row, block.column, &strip);
    PAIR_KERNELS()->join_columns(&strip);
    return (Floats){room, strip.width, 1};
}

static int least_exponent_of_panels(const Panels *b) {
    int64_t rest = b->columns % b->width, whole = (b->columns - rest) * b->rows;
    const GemmKernels *kernels = GEMM_KERNELS();
    return (int)min_i64(kernels->least_exponent(b->data, 1, 0, whole),
                        kernels->least_exponent(b->data + whole, b->rows, b->width, rest));
}

/* Every sum is a multiple of the product of the operands' least last places. If that is a normal
 * number, and so are the operands, the quick kernel meets no subnormal. */
static Microkernel *pair_kernel(Floats a, int64_t rows, int64_t pairs, int of_b) {
    enum { LAST_PLACE_BIAS = 127 + 7, LEAST_NORMAL = -126 };
    const GemmKernels *kernels = GEMM_KERNELS();
    int of_a = a.column == 1 ? kernels->least_exponent(a.data, rows, a.row, pairs)
                             : kernels->least_exponent(a.data, pairs, a.column, rows);
    bool is_normal = of_a > 0 && of_b > 0 && of_a + of_b - 2 * LAST_PLACE_BIAS >= LEAST_NORMAL;
    return is_normal ? kernels->multiply_pairs : kernels->multiply_tiny_pairs;
}

/* As few pieces of at most `limit` as will do, all about equal. */
static int64_t even_piece(int64_t length, int64_t limit, int64_t multiple) {
    return round_up(ceil_div(length, max_i64(ceil_div(length, limit), 1)), multiple);
}

static int64_t block_depth(const Product *product) {
    return even_piece(product->depth, MAX_DEPTH,
                      is_quantized(&product->b) ? QUANTIZED_RUN : GEMM_ALIGNMENT);
}

static void multiply_packed(const Product *product, Rectangle block, GemmResult result,
                            const Scratch *scratch) {
    const GemmKernels *kernels = GEMM_KERNELS();
    int64_t step = block_depth(product);
    int64_t strip = has_float_rows(&product->a) ? block.rows : STRIP_ROWS;
    bool in_pairs = multiplies_pairs(product);
    for (int64_t at = 0; at < product->depth; at += step) {
        int64_t depth = min_i64(step, product->depth - at);
        Panels b = {scratch->b, depth, block.columns, kernels->panel_width};
        int least_of_b = 0;
        if (in_pairs) {
            pack_pairs(&product->b, at, block.column, &b);
            least_of_b = least_exponent_of_panels(&b);
        } else {
            pack(&product->b, at, block.column, &b);
        }
        for (int64_t row = 0; row < block.rows; row += strip) {
            Rectangle of_a = {block.row + row, at, min_i64(strip, block.rows - row), depth};
            Floats a = (in_pairs ? strip_of_pairs : strip_of)(&product->a, of_a, scratch->a);
            GemmResult own = result;
            own.to += row * own.to_row;
            own.addend = own.addend != NULL ? own.addend + row * own.addend_row : NULL;
            Microkernel *multiply =
                in_pairs ? pair_kernel(a, of_a.rows, b.rows, least_of_b) : kernels->multiply;
            multiply(of_a.rows, a, &b, &own);
        }
        result = (GemmResult){result.to, result.to, result.to_row, result.to_row, result.alpha, 1};
    }
}

static void multiply_thin(const Product *product, Rectangle block, GemmResult result,
                          const Scratch *scratch) {
    const GemmTypeKernels *kernels = &GEMM_KERNELS()->by_dtype[product->b.dtype];
    bool by_rows = product->b.column_stride == 1 && (product->b.row_stride != 1);
    ThinProduct thin = {.rows = block.rows,
                        .columns = block.columns,
                        .sums = scratch->b,
                        .b_stride = by_rows ? product->b.row_stride : product->b.column_stride,
                        .sums_row = round_up(block.columns, GEMM_ALIGNMENT)};
    memset(thin.sums, 0, (size_t)(thin.rows * thin.sums_row) * sizeof(float));
    int64_t step = THIN_DEPTH * (THIN_ROWS / min_i64(product->rows, THIN_ROWS));
    for (int64_t at = 0; at < product->depth; at += step) {
        thin.depth = min_i64(step, product->depth - at);
        Rectangle of_a = {block.row, at, block.rows, thin.depth};
        thin.a = float_rows(&product->a, of_a, scratch->a, &thin.a_row);
        if (is_quantized(&product->b)) {
            QUANTIZED_KERNELS()->thin(product->b.data, at, block.column, &thin);
        } else {
            thin.b = element(&product->b, at, block.column);
            (by_rows ? kernels->thin_by_rows : kernels->thin_by_columns)(&thin);
        }
    }
    GEMM_KERNELS()->finish(block.rows, block.columns, thin.sums, thin.sums_row, &result);
}

static void store_block(const Matrix *c, Rectangle block, const float *from, int64_t from_row) {
    int64_t size = element_size(c);
    CopyTile *copy = COPY_KERNELS()->tile[__builtin_ctzll((uint64_t)size)];
    char *to = element(c, block.row, block.column);
    if (c->dtype == DT_F32) {
        copy(block.rows, block.columns, to, c->row_stride * size, c->column_stride * size,
             (const char *)from, from_row * size, size);
        return;
    }
    MapFunction *convert = CONVERT_KERNELS()->convert[DT_F32][c->dtype];
    for (int64_t row = 0; row < block.rows; row++, to += c->row_stride * size) {
        char halves[2 * MAX_COLUMNS];
        const void *floats = from + row * from_row;
        convert(block.columns, c->column_stride == 1 ? to : halves, &floats);
        if (c->column_stride != 1) {
            copy(1, block.columns, to, 0, c->column_stride * size, halves, 0, size);
        }
    }
}

static void multiply_block(const Product *product, Rectangle block, const Scratch *scratch) {
    GemmResult result = {.to = scratch->c,
                         .to_row = round_up(block.columns, GEMM_ALIGNMENT),
                         .alpha = product->alpha,
                         .beta = product->beta};
    bool in_place = has_float_rows(&product->c);
    if (in_place) {
        result.to = element(&product->c, block.row, block.column);
        result.to_row = product->c.row_stride;
    }
    if (product->addend.data != NULL && product->beta != 0) {
        result.addend = float_rows(&product->addend, block, scratch->c, &result.addend_row);
    }
    (product_is_thin(product) ? multiply_thin : multiply_packed)(product, block, result, scratch);
    if (!in_place) {
        store_block(&product->c, block, result.to, result.to_row);
    }
}

void gemm_rectangle(const Product *product, Rectangle part, void *room) {
    Scratch scratch = {.a = (float *)(((uintptr_t)room + 63) & ~(uintptr_t)63)};
    scratch.b = scratch.a + a_floats(product->depth);
    bool is_thin = product_is_thin(product);
    scratch.c = scratch.b + b_floats(part.columns, is_thin ? 0 : product->depth);

    int64_t rows = even_piece(part.rows, MAX_ROWS, STRIP_ROWS), columns = MAX_COLUMNS;
    if (is_thin) {
        rows = THIN_ROWS;
    } else {
        const GemmKernels *kernels = GEMM_KERNELS();
        int64_t depth = block_depth(product);
        int64_t panels = (part.rows <= FEW_ROWS ? SMALL_BLOCK_BYTES : block_bytes()) /
                         (depth * kernels->panel_width * (int64_t)sizeof(float));
        columns = even_piece(part.columns, min_i64(panels * kernels->panel_width, MAX_COLUMNS),
                             kernels->panel_width);
        bool needs_room = !has_float_rows(&product->c) ||
                          (product->addend.data != NULL && !has_float_rows(&product->addend));
        rows = needs_room ? rows : part.rows;
    }
    for (int64_t column = 0; column < part.columns; column += columns) {
        for (int64_t row = 0; row < part.rows; row += rows) {
            Rectangle block = {part.row + row, part.column + column, min_i64(rows, part.rows - row),
                               min_i64(columns, part.columns - column)};
            multiply_block(product, block, &scratch);
        }
    }
}
