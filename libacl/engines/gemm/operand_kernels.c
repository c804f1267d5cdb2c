/* Packing: the loops of the matrix product that read an operand in its own type. */
#include "base/util.h"
#include "engines/gemm/kernels.h"
#include "engines/gemm/lines.h"

enum {
    PACKED_ROWS = 8,
    COLUMNS_AHEAD = 16,
    LINE_VECTORS = LINE_BYTES / VECTOR_BYTES,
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
        const int64_t fetched = COLUMNS_AHEAD + row / rows % LINE_VECTORS * (LANES / LINE_VECTORS);
        UNROLLED for (int64_t i = 0; i < LANES / LINE_VECTORS; i++) {
            v_prefetch(from, (fetched + i) * step);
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

typedef void Pack(const Panels *to, const void *from, int64_t from_row, int64_t from_column);

#define DEFINE_FOR_TYPE(type)                                                                  \
    static void pack_##type(const Panels *to, const void *from, int64_t row, int64_t column) { \
        pack(type, to, from, row, column);                                                     \
    }
DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

static Pack *const packs[] = {
    [DT_F32] = pack_DT_F32, [DT_F16] = pack_DT_F16, [DT_BF16] = pack_DT_BF16};

void PER_ISA(gemm_convert)(const Matrix *from, int64_t row, int64_t column, const Panels *to) {
    if (from->pack != NULL) {
        from->pack(from->data, row, column, to);
    } else {
        packs[from->dtype](to, matrix_at(from, row, column), from->row_stride, from->column_stride);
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
