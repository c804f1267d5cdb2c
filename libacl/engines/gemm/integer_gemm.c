/* The loops around an integer microkernel. A block of c is summed in scratch, and scaled while it
 * is still in the cache. */
#include "engines/gemm/integer_gemm.h"

#include "base/util.h"
#include "engines/gemm/dequantize_kernels.h"
#include "engines/gemm/lookahead.h"
#include "engines/gemm/registry.h"
#include "engines/map/move.h"
#include "settings/settings.h"

#include <string.h>

enum {
    SKINNY_ROWS = 16,
    SKINNY_COLUMNS = 4096,
    SKINNY_SUMS = 8192,   /* of a block, so that they stay near the core */
    SKINNY_DEPTH = 16384, /* for one row, and less for more */
    SHORT_DOTS = 288,
    PACKED_ROWS = 576, /* whole tiles of every microkernel */
    PACKED_COLUMNS = 256,
    PACKED_WORDS = 256, /* the depth of a packed block */
    COLUMN_ARRAYS = 6,
};

typedef struct Scratch {
    float *a, *b, *sums, *totals;
    ColumnTerms terms;
    float *start, *addend, *row;
    int8_t *zeros; /* a row of a_zero */
} Scratch;

typedef struct Block {
    Rectangle of_c;
    int64_t width; /* words from one row of sums to the next */
    int64_t end;   /* the column after the last of all blocks */
    bool is_skinny;
} Block;

static int64_t per_word(const Microkernel *kernel) {
    return (int64_t)sizeof(float) / dtype_size(kernel->packed);
}

static int64_t padded(const Microkernel *kernel, int64_t columns) {
    return round_up(round_up(columns, kernel->tile_columns), GEMM_ALIGNMENT);
}

/* Rows that are a power of two apart would compete for the same sets of the cache. */
static int64_t sums_width(const Microkernel *kernel, int64_t columns) {
    return padded(kernel, columns) + GEMM_ALIGNMENT;
}

static int64_t skinny_columns(int64_t rows) {
    return min_i64(SKINNY_SUMS / rows / 512 * 512, SKINNY_COLUMNS);
}

/* A packed block of b takes at most a quarter of the cache, as the sums pass through it too. */
static int64_t packed_columns(void) {
    int64_t bytes = PACKED_COLUMNS * PACKED_WORDS * (int64_t)sizeof(float);
    return 4 * bytes <= settings()->cache_bytes ? PACKED_COLUMNS : PACKED_COLUMNS / 2;
}

static int64_t skinny_depth(int64_t rows) {
    return SKINNY_DEPTH / rows / 64 * 64;
}

/* Gives the words that it takes. Each count of rows has one more, for a_zero. */
static int64_t lay_out(const Microkernel *kernel, int64_t rows, int64_t columns, int64_t depth,
                       bool has_groups, float *memory, Scratch *scratch) {
    int64_t few = min_i64(rows, SKINNY_ROWS) + 1;
    int64_t shallow = min_i64(depth, PACKED_WORDS * per_word(kernel));
    int64_t strip = min_i64(rows, MAX_STRIP_ROWS) + 1;
    int64_t skinny_a = min_i64(saturating_mul(few, depth), 2 * (int64_t)SKINNY_DEPTH) / 2;
    int64_t a = max_i64(strip * integer_row_words(shallow, per_word(kernel)),
                        skinny_a + few * 2 * GEMM_ALIGNMENT);
    int64_t narrow = sums_width(kernel, min_i64(columns, PACKED_COLUMNS));
    int64_t wide = sums_width(kernel, min_i64(columns, SKINNY_COLUMNS));
    int64_t sums = max_i64((min_i64(rows, PACKED_ROWS) + 1) * narrow,
                           min_i64(few * wide, SKINNY_SUMS + wide + few * GEMM_ALIGNMENT));
    float *zeros = NULL;
    float **parts[] = {&scratch->terms.integers,
                       &scratch->terms.scales,
                       &scratch->terms.offsets,
                       &scratch->start,
                       &scratch->addend,
                       &scratch->row,
                       &scratch->a,
                       &scratch->b,
                       &scratch->sums,
                       &scratch->totals,
                       &zeros};
    int64_t b_rows = ceil_div(shallow, per_word(kernel));
    if (kernel->shortcut != NULL) {
        b_rows = 2 * min_i64(ceil_div(depth, per_word(kernel->shortcut)), PACKED_WORDS);
    }
    const int64_t sizes[] = {a, b_rows * narrow, sums, has_groups ? sums : 0,
                             ceil_div(min_i64(depth, SKINNY_DEPTH), 4)};
    int64_t used = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        *parts[i] = memory != NULL ? memory + used : NULL;
        used += round_up(i < COLUMN_ARRAYS ? wide : sizes[i - COLUMN_ARRAYS], GEMM_ALIGNMENT);
    }
    scratch->zeros = (int8_t *)zeros;
    return used;
}

int64_t integer_gemm_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                                   int64_t depth, bool has_groups) {
    Scratch unused;
    int64_t words = lay_out(kernel, rows, columns, depth, has_groups, NULL, &unused);
    return words * (int64_t)sizeof(float) + 64;
}

/* After the block's last row comes that of a_zero, so that its sums can be taken off the others. */
static Strip pack_rows(const IntegerProduct *product, const Microkernel *kernel, Rectangle of_a,
                       bool is_last, const Scratch *scratch, int64_t *rows) {
    Strip strip = kernel->pack_a(&product->a, of_a, scratch->a);
    *rows = of_a.rows;
    if (is_last && product->a_zero != 0) {
        Matrix zeros = {scratch->zeros, DT_I8, 0, 1, NULL};
        kernel->pack_a(&zeros, (Rectangle){0, 0, 1, of_a.columns},
                       scratch->a + (*rows)++ * strip.row);
    }
    return strip;
}

/* Empty unless b is strided int8. */
static Lookahead lookahead_of_b(const IntegerProduct *product, Rectangle block) {
    const Integers *b = &product->b;
    Matrix matrix = {(void *)b->values, DT_I8, b->row_stride, b->column_stride, NULL};
    bool has_runs = b->dtype == DT_I8 && b->row_jump == 0 && b->column_jump == 0;
    return has_runs ? lookahead_of(&matrix, block) : (Lookahead){0};
}

/* Packs the first rows of `of_b`, and cuts it to those. Gives the kernel that reads them. */
static const Microkernel *pack_block(const Microkernel *kernel, const Matrix *b, Rectangle *of_b,
                                     float *to, Panels *panels) {
    for (const Microkernel *own = kernel->shortcut != NULL ? kernel->shortcut : kernel;;
         own = kernel) {
        int64_t depth = min_i64(of_b->rows, PACKED_WORDS * per_word(own));
        *panels = PANELS(to, depth, of_b->columns, own->tile_columns);
        own->pack_b(b, of_b->row, of_b->column, panels);
        if (own == kernel || panels->rows > 0) {
            of_b->rows = depth;
            return own;
        }
    }
}

/* The sums over b's rows [begin, end). */
static void sum_block(const IntegerProduct *product, const Block *block, int64_t begin, int64_t end,
                      const Scratch *scratch) {
    const Microkernel *kernel = product->kernel;
    const Rectangle of_c = block->of_c;
    Integers values = product->b;
    const Matrix b = {.data = &values, .dtype = values.dtype};
    if (block->is_skinny || begin == end) {
        int64_t words = (of_c.rows + (product->a_zero != 0)) * block->width;
        memset(scratch->sums, 0, (size_t)words * sizeof(float));
    }
    for (int64_t at = begin, rows, depth; at < end; at += depth) {
        if (block->is_skinny) {
            depth = min_i64(skinny_depth(of_c.rows), end - at);
            Rectangle of_a = {of_c.row, at, of_c.rows, depth};
            Strip a = pack_rows(product, kernel, of_a, true, scratch, &rows);
            SkinnyProduct own = {rows,          of_c.columns, depth,       a.data,
                                 scratch->sums, a.row,        block->width};
            microkernel_multiply_skinny(kernel, &b, at, of_c.column, &own);
            continue;
        }
        Panels panels;
        Rectangle of_b = {at, of_c.column, end - at, of_c.columns};
        const Microkernel *reader = pack_block(kernel, &b, &of_b, scratch->b, &panels);
        depth = of_b.rows;
        int64_t step = PACKED_WORDS * per_word(reader);
        Lookahead next_b =
            lookahead_of_b(product, next_block_of_b(of_b, product->depth, step, block->end));
        Upcoming upcoming;
        /* A strip of one tile stays in the first-level cache from its packing to its last use. */
        for (int64_t row = 0; row < of_c.rows; row += kernel->tile_rows) {
            Rectangle of_a = {of_c.row + row, at, min_i64(kernel->tile_rows, of_c.rows - row),
                              depth};
            Strip a =
                pack_rows(product, reader, of_a, row + of_a.rows == of_c.rows, scratch, &rows);
            if (kernel->uses_matrix_unit || reader != kernel) {
                int64_t left = of_c.rows - row;
                Rectangle next_a = {of_a.row + of_a.rows, at, min_i64(of_a.rows, left - of_a.rows),
                                    depth};
                upcoming =
                    (Upcoming){.a = lookahead_of(&product->a, next_a),
                               .b = lookahead_share(&next_b, ceil_div(left, kernel->tile_rows))};
                panels.upcoming = &upcoming;
            }
            float *to = scratch->sums + row * block->width;
            GemmResult result = gemm_result_adding(to, block->width, 1);
            result.addend = at > begin ? to : NULL;
            microkernel_multiply(reader, rows, a, &panels, &result);
        }
    }
}

/* The block's columns of one row, as float32 or as the bits of int32. */
static void read_row(Matrix from, int64_t row, const Block *block, float absent, float *to) {
    if (from.data == NULL) {
        size_t bytes = (size_t)block->width * sizeof(float);
        memset(to, 0, bytes);
        for (int64_t i = 0; absent != 0 && i < block->width; i++) {
            to[i] = absent;
        }
        return;
    }
    from.dtype = from.dtype == DT_I32 ? DT_F32 : from.dtype;
    FLOAT_BLOCK_KERNELS()->convert(&from, row, block->of_c.column,
                                   &PANELS(to, 1, block->of_c.columns, block->width));
}

static void finish_row(const IntegerProduct *product, const Block *block, int64_t row,
                       float *values, const Scratch *scratch) {
    const DequantizeKernels *kernels = DEQUANTIZE_KERNELS();
    const int64_t count = block->of_c.columns;
    const void *input = values;
    if (product->row_scales.data != NULL || product->addend.data != NULL) {
        float factor = 1;
        if (product->row_scales.data != NULL) {
            memcpy(&factor, matrix_at(&product->row_scales, row, 0), sizeof factor);
        }
        if (row == block->of_c.row || product->addend.row_stride != 0) {
            read_row(product->addend, row, block, 0, scratch->addend);
        }
        kernels->scale_row(count, values, factor, scratch->addend);
    }
    if (product->activation != NULL) {
        product->activation(count, values, &input);
    }
    DType dtype = product->c.dtype;
    if (dtype == DT_I8) {
        kernels->round_to_bytes(count, values);
    }
    void *to = matrix_at(&product->c, row, block->of_c.column);
    if (dtype == DT_F32) {
        memcpy(to, values, (size_t)count * sizeof(float));
    } else {
        CONVERT_KERNELS()->convert[DT_F32][dtype](count, to, &input);
    }
}

/* Takes in the sums of the group of b's rows [begin, end). */
static void scale_block(const IntegerProduct *product, const Block *block, int64_t begin,
                        int64_t end, const Scratch *scratch) {
    const DequantizeKernels *kernels = DEQUANTIZE_KERNELS();
    const Rectangle of_c = block->of_c;
    const ColumnTerms *terms = &scratch->terms;
    read_row(product->integer_bias, 0, block, 0, terms->integers);
    if (product->a_zero != 0) {
        kernels->add_integers(of_c.columns, terms->integers, terms->integers,
                              scratch->sums + of_c.rows * block->width, true);
    }
    read_row(product->scales, begin / product->group_rows, block, 1, terms->scales);
    read_row(product->offsets, begin / product->group_rows, block, 0, terms->offsets);
    if (begin == 0) {
        read_row(product->early_bias, 0, block, 0, scratch->start);
    }
    for (int64_t i = 0, row = of_c.row; i < of_c.rows; i++, row++) {
        const float *sums = scratch->sums + i * block->width;
        if (product->c.dtype == DT_I32) {
            kernels->add_integers(of_c.columns, scratch->row, sums, terms->integers, false);
            memcpy(matrix_at(&product->c, row, of_c.column), scratch->row,
                   (size_t)of_c.columns * sizeof(int32_t));
            continue;
        }
        int32_t row_sum = product->offsets.data != NULL
                              ? kernels->sum_bytes(end - begin, matrix_at(&product->a, row, begin))
                              : 0;
        bool is_last = end == product->depth;
        const float *start = begin == 0 ? scratch->start : scratch->totals + i * block->width;
        float *to = is_last ? scratch->row : scratch->totals + i * block->width;
        kernels->scale(of_c.columns, to, start, sums, terms, (float)row_sum);
        if (is_last) {
            finish_row(product, block, row, to, scratch);
        }
    }
}

static bool is_skinny(const IntegerProduct *product, int64_t rows) {
    Integers values = product->b;
    int64_t depth = min_i64(product->depth, product->group_rows);
    /* Each dot product of a column ends with a sum across lanes, which short ones do not repay. */
    bool has_short_dots = values.column_stride != 1 && depth < SHORT_DOTS;
    return rows <= SKINNY_ROWS && !has_short_dots &&
           product->kernel->reads_in_place(&(Matrix){.data = &values}, depth);
}

void integer_gemm_rectangle(const IntegerProduct *product, Rectangle part, void *memory) {
    const Microkernel *kernel = product->kernel;
    const int64_t depth = product->depth;
    Scratch scratch;
    lay_out(kernel, part.rows, part.columns, depth, product->group_rows < depth,
            (float *)(((uintptr_t)memory + 63) & ~(uintptr_t)63), &scratch);
    if (product->a_zero != 0) {
        memset(scratch.zeros, product->a_zero, (size_t)min_i64(depth, SKINNY_DEPTH));
    }
    Block block = {.end = part.column + part.columns, .is_skinny = is_skinny(product, part.rows)};
    int64_t rows =
        round_up(ceil_div(part.rows, ceil_div(part.rows, PACKED_ROWS)), kernel->tile_rows);
    int64_t columns = block.is_skinny ? skinny_columns(part.rows) : packed_columns();
    for (int64_t row = 0; row < part.rows; row += rows) {
        for (int64_t column = 0; column < part.columns; column += columns) {
            block.of_c =
                (Rectangle){part.row + row, part.column + column, min_i64(rows, part.rows - row),
                            min_i64(columns, part.columns - column)};
            block.width = sums_width(kernel, block.of_c.columns);
            int64_t begin = 0;
            do {
                int64_t end = begin + min_i64(product->group_rows, depth - begin);
                sum_block(product, &block, begin, end, &scratch);
                scale_block(product, &block, begin, end, &scratch);
                begin = end;
            } while (begin < depth);
        }
    }
}
