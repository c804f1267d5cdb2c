/* The loops of the matrix product that read an operand in its own type: packing, and products with
 * so few rows that packing would cost more than it saves. */
#include "base/util.h"
#include "engines/gemm/dots.h"
#include "engines/gemm/kernels.h"
#include "engines/gemm/lines.h"

enum {
    PACKED_ROWS = 8,
    COLUMNS_AHEAD = 16,
    AXPY_DEPTH = 8,
    DOT_ROWS = SIMD_REGISTERS == 32 ? 4 : 3,
};

static ALWAYS_INLINE vf32 load_up_to(DType type, const char *from, int64_t count) {
    return count >= LANES ? v_load_as(type, from) : v_load_partial_as(type, from, count);
}

static ALWAYS_INLINE void pack_one_panel(DType type, Panels to, const char *from,
                                         int64_t from_row) {
    const int64_t size = float_size(type), step = from_row * size;
    for (int64_t row = 0; row < to.rows; row++, from += step, to.data += TILE_COLUMNS) {
        UNROLLED for (int64_t at = 0; at < TILE_COLUMNS; at += LANES) {
            v_store(to.data + at, v_load_as(type, from + at * size));
        }
    }
}

/* Whole panels, a few rows of each in turn: panels may lie a multiple of a page apart, so that a
 * row of each would crowd one set of the cache. Gives the number of columns done. */
static ALWAYS_INLINE int64_t pack_whole_panels(DType type, Panels to, const char *from,
                                               int64_t from_row) {
    const int64_t size = float_size(type), step = from_row * size;
    const int64_t whole = to.columns / TILE_COLUMNS * TILE_COLUMNS;
    for (int64_t row = 0; row < to.rows; row += PACKED_ROWS) {
        int64_t rows = min_i64(to.rows - row, PACKED_ROWS);
        for (int64_t first = 0; first < whole; first += TILE_COLUMNS) {
            float *target = to.data + first * to.rows + row * TILE_COLUMNS;
            const char *source = from + row * step + first * size;
            ROLLED for (int64_t i = 0; i < rows; i++, source += step, target += TILE_COLUMNS) {
                UNROLLED for (int64_t at = 0; at < TILE_COLUMNS; at += LANES) {
                    if (at * size % LINE_BYTES == 0) {
                        v_prefetch(source, 2 * step * PACKED_ROWS + at * size);
                    }
                    v_store(target + at, v_load_as(type, source + at * size));
                }
            }
        }
    }
    return whole;
}

static ALWAYS_INLINE void pack_rows(DType type, Panels to, const char *from, int64_t from_row) {
    const int64_t size = float_size(type);
    if (to.columns == TILE_COLUMNS && to.width == TILE_COLUMNS) {
        pack_one_panel(type, to, from, from_row);
        return;
    }
    int64_t first = to.width == TILE_COLUMNS ? pack_whole_panels(type, to, from, from_row) : 0;
    for (; first < to.columns; first += to.width) {
        int64_t width = min_i64(to.width, to.columns - first);
        for (int64_t row = 0; row < to.rows; row++) {
            const char *source = from + (row * from_row + first) * size;
            float *target = to.data + first * to.rows + row * to.width;
            int64_t at = 0;
            for (; at + 2 * LANES <= width; at += 2 * LANES) {
                v_prefetch(source, (4 * from_row + at) * size);
                v_store(target + at, v_load_as(type, source + at * size));
                v_store(target + at + LANES, v_load_as(type, source + (at + LANES) * size));
            }
            ROLLED for (; at < width; at += LANES) {
                v_prefetch(source, (4 * from_row + at) * size);
                v_store(target + at, load_up_to(type, source + at * size, width - at));
            }
        }
    }
}

/* A square of four-byte words, transposed. Loading by quads saves the shuffles across them. */
static ALWAYS_INLINE void load_transposed(const char *from, int64_t step, vu32 square[LANES]) {
    UNROLLED for (int64_t quad = 0; quad < LANES / 4; quad++) {
        UNROLLED for (int64_t i = 0; i < 4; i++) {
            square[4 * quad + i] = v_load_quads(from + i * step + quad * QUAD_BYTES, 4 * step);
        }
        v_transpose_quads(sizeof(float), square + 4 * quad);
    }
}

/* LANES columns, for as many rows as fill vectors of words; gives their number. bfloat16 is
 * transposed in pairs, which a shift and a mask then part. */
static ALWAYS_INLINE int64_t pack_words(DType type, Panels to, const char *from, int64_t step) {
    const int64_t size = float_size(type), rows = VECTOR_BYTES / size;
    int64_t row = 0;
    for (; row + rows <= to.rows; row += rows, from += VECTOR_BYTES) {
        vu32 square[LANES];
        UNROLLED for (int64_t i = 0; i < LANES; i++) {
            v_prefetch(from, (i + COLUMNS_AHEAD) * step);
        }
        load_transposed(from, step, square);
        UNROLLED for (int64_t i = 0; i < LANES; i++) {
            if (type == DT_BF16) {
                v_store(to.data, (vf32)(square[i] << 16));
                to.data += to.width;
                square[i] &= 0xFFFF0000;
            }
            v_store(to.data, (vf32)square[i]);
            to.data += to.width;
        }
    }
    return row;
}

static ALWAYS_INLINE void pack_columns(DType type, Panels to, const char *from,
                                       int64_t from_column) {
    const int64_t size = float_size(type), step = from_column * size;
    for (int64_t column = 0; column < to.columns; column += LANES, from += LANES * step) {
        float *target = panels_at(&to, 0, column);
        int64_t width = min_i64(to.columns - column, LANES), row = 0;
        if (type != DT_F16 && width == LANES) {
            row = pack_words(type, PANELS(target, to.rows, LANES, to.width), from, step);
        }
        for (; width == LANES && row + LANES <= to.rows; row += LANES) {
            vf32 square[LANES];
            UNROLLED for (int64_t i = 0; i < LANES; i++) {
                v_prefetch(from, (i + LANES) * step + row * size);
                square[i] = v_load_as(type, from + i * step + row * size);
            }
            v_transpose(square);
            UNROLLED for (int64_t i = 0; i < LANES; i++) {
                v_store(target + (row + i) * to.width, square[i]);
            }
        }
        for (; row < to.rows; row += LANES) {
            vf32 square[LANES] = {0};
            ROLLED for (int64_t i = 0; i < width; i++) {
                square[i] = load_up_to(type, from + i * step + row * size, to.rows - row);
            }
            v_transpose(square);
            ROLLED for (int64_t i = 0; i < min_i64(to.rows - row, LANES); i++) {
                v_store(target + (row + i) * to.width, square[i]);
            }
        }
    }
}

static ALWAYS_INLINE void pack_strided(DType type, Panels to, const char *from, int64_t from_row,
                                       int64_t from_column) {
    const int64_t size = float_size(type);
    for (int64_t column = 0; column < to.columns; column += LANES) {
        float *target = panels_at(&to, 0, column);
        int64_t width = min_i64(to.columns - column, LANES);
        for (int64_t row = 0; row < to.rows; row++) {
            const char *first = from + (row * from_row + column * from_column) * size;
            if (from_column == 0) {
                v_store(target + row * to.width, v_splat(v_load_partial_as(type, first, 1)[0]));
                continue;
            }
            char gathered[VECTOR_BYTES] = {0};
            ROLLED for (int64_t i = 0; i < width; i++) {
                memcpy(gathered + i * size, first + i * from_column * size, size);
            }
            v_store(target + row * to.width, v_load_as(type, gathered));
        }
    }
}

static ALWAYS_INLINE void pack(DType type, const Panels *to, const void *from, int64_t from_row,
                               int64_t from_column) {
    if (from_column == 1 || to->columns == 1) {
        pack_rows(type, *to, from, from_row);
    } else if (from_row == 1 && from_column != 0) {
        pack_columns(type, *to, from, from_column);
    } else {
        pack_strided(type, *to, from, from_row, from_column);
    }
}

/* A skinny product with its b, whose other stride is 1. */
typedef struct Skinny {
    int64_t rows, columns, depth;
    const float *a;
    const void *b;
    float *sums;
    int64_t a_row, b_stride, sums_row;
} Skinny;

/* Adds `depth` rows of b, from row `first`, to each row of sums. */
static ALWAYS_INLINE void add_rows(DType type, int depth, Skinny p, int64_t first) {
    const int64_t size = float_size(type), step = p.b_stride * size;
    const char *b = (const char *)p.b + first * step;
    for (int64_t column = 0; column < p.columns; column += LANES) {
        vf32 across[AXPY_DEPTH];
        UNROLLED for (int64_t i = 0; i < depth; i++) {
            v_prefetch(b, (i + depth) * step + column * size);
            across[i] = load_up_to(type, b + i * step + column * size, p.columns - column);
        }
        ROLLED for (int64_t row = 0; row < p.rows; row++) {
            float *to = p.sums + row * p.sums_row + column;
            vf32 sum = {0};
            UNROLLED for (int64_t i = 0; i < depth; i++) {
                sum = v_fma(v_splat(p.a[row * p.a_row + first + i]), across[i], sum);
            }
            v_store(to, v_load(to) + sum);
        }
    }
}

static ALWAYS_INLINE void skinny_by_rows(DType type, Skinny p) {
    int64_t at = 0;
    for (; at + AXPY_DEPTH <= p.depth; at += AXPY_DEPTH) {
        add_rows(type, AXPY_DEPTH, p, at);
    }
    ROLLED for (; at < p.depth; at++) {
        add_rows(type, 1, p, at);
    }
}

/* Dot products of `rows` rows from `row` with DOT_COLUMNS columns from `column`. */
static ALWAYS_INLINE void add_dots(DType type, int rows, Skinny p, int64_t row, int64_t column,
                                   int64_t ahead) {
    const int64_t quarter = ceil_div(p.columns, DOT_COLUMNS);
    const int64_t size = float_size(type), step = p.b_stride * size;
    const char *b[DOT_COLUMNS];
    vf32 sums[DOT_ROWS][DOT_COLUMNS] = {0};
    UNROLLED for (int64_t j = 0; j < DOT_COLUMNS; j++) {
        b[j] = (const char *)p.b + min_i64(column + j * quarter, p.columns - 1) * step;
    }
    const float *a = p.a + row * p.a_row;
    int64_t at = 0;
    for (; at + LANES <= p.depth; at += LANES) {
        UNROLLED for (int64_t j = 0; j < DOT_COLUMNS; j++) {
            v_prefetch(b[j], ahead + at * size);
            vf32 down = v_load_as(type, b[j] + at * size);
            UNROLLED for (int64_t i = 0; i < rows; i++) {
                sums[i][j] = v_fma(v_load(a + i * p.a_row + at), down, sums[i][j]);
            }
        }
    }
    if (at < p.depth) {
        UNROLLED for (int64_t j = 0; j < DOT_COLUMNS; j++) {
            vf32 down = v_load_partial_as(type, b[j] + at * size, p.depth - at);
            UNROLLED for (int64_t i = 0; i < rows; i++) {
                vf32 across = v_load_partial(a + i * p.a_row + at, p.depth - at);
                sums[i][j] = v_fma(across, down, sums[i][j]);
            }
        }
    }
    UNROLLED for (int64_t i = 0; i < rows; i++) {
        add_dot_sums(p.sums + (row + i) * p.sums_row + column, quarter, sums[i]);
    }
}

static ALWAYS_INLINE void skinny_by_columns(DType type, Skinny p) {
    int64_t ahead = dots_ahead(p.b_stride * float_size(type), p.depth * float_size(type));
    for (int64_t column = 0; column < ceil_div(p.columns, DOT_COLUMNS); column++) {
        int64_t row = 0;
        for (; row + DOT_ROWS <= p.rows; row += DOT_ROWS) {
            add_dots(type, DOT_ROWS, p, row, column, ahead);
        }
        if (row + 2 <= p.rows) {
            add_dots(type, 2, p, row, column, ahead);
            row += 2;
        }
        if (row < p.rows) {
            add_dots(type, 1, p, row, column, ahead);
        }
    }
}

typedef struct TypeKernels {
    void (*pack)(const Panels *to, const void *from, int64_t from_row, int64_t from_column);
    void (*skinny_by_rows)(const Skinny *product);    /* b's rows are contiguous */
    void (*skinny_by_columns)(const Skinny *product); /* b's columns are */
} TypeKernels;

#define DEFINE_FOR_TYPE(type)                                                                  \
    static void pack_##type(const Panels *to, const void *from, int64_t row, int64_t column) { \
        pack(type, to, from, row, column);                                                     \
    }                                                                                          \
    static void skinny_by_rows_##type(const Skinny *product) {                                 \
        skinny_by_rows(type, *product);                                                        \
    }                                                                                          \
    static void skinny_by_columns_##type(const Skinny *product) {                              \
        skinny_by_columns(type, *product);                                                     \
    }
#define ENTRY(type) [type] = {pack_##type, skinny_by_rows_##type, skinny_by_columns_##type}

DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

static const TypeKernels by_dtype[] = {ENTRY(DT_F32), ENTRY(DT_F16), ENTRY(DT_BF16)};

void PER_ISA(gemm_convert)(const Matrix *from, int64_t row, int64_t column, const Panels *to) {
    if (from->pack != NULL) {
        from->pack(from->data, row, column, to);
    } else {
        by_dtype[from->dtype].pack(to, matrix_at(from, row, column), from->row_stride,
                                   from->column_stride);
    }
}

/* Contiguous columns are transposed: a tile would use only a part of each line that they fill. */
Strip PER_ISA(gemm_pack_a)(const Matrix *a, Rectangle block, float *buffer) {
    if (matrix_has_rows_of(a, DT_F32)) {
        return (Strip){matrix_at(a, block.row, block.column), a->row_stride, 1};
    }
    Panels rows =
        PANELS(buffer, block.rows, block.columns, round_up(block.columns, GEMM_ALIGNMENT));
    PER_ISA(gemm_convert)(a, block.row, block.column, &rows);
    return (Strip){buffer, rows.width, 1};
}

void PER_ISA(gemm_pack_b)(const Matrix *b, int64_t row, int64_t column, Panels *to) {
    PER_ISA(gemm_convert)(b, row, column, to);
}

bool PER_ISA(gemm_reads_in_place)(const Matrix *b, int64_t depth) {
    (void)depth;
    return b->pack == NULL && (b->row_stride == 1 || b->column_stride == 1);
}

void PER_ISA(gemm_multiply_skinny)(const Matrix *b, int64_t row, int64_t column,
                                   const SkinnyProduct *product) {
    const TypeKernels *kernels = &by_dtype[b->dtype];
    bool by_rows = b->column_stride == 1 && b->row_stride != 1;
    Skinny own = {.rows = product->rows,
                  .columns = product->columns,
                  .depth = product->depth,
                  .a = product->a,
                  .b = matrix_at(b, row, column),
                  .sums = product->sums,
                  .a_row = product->a_row,
                  .b_stride = by_rows ? b->row_stride : b->column_stride,
                  .sums_row = product->sums_row};
    (by_rows ? kernels->skinny_by_rows : kernels->skinny_by_columns)(&own);
}
