/* What the microkernels that use a matrix unit share. Each sums a tile into a small buffer, from
 * which vectors take it to the result. */
#pragma once

#include "cpu/simd/small_integers.h"
#include "engines/gemm/pairs.h"

/* A tile's operands, and its sums. The panel's rows and those of the sums are `width` words. */
typedef struct UnitTile {
    int64_t rows, columns, words, width;
    Strip a;
    const float *panel;
    float *sums;
    GemmResult result;
} UnitTile;

static ALWAYS_INLINE UnitTile unit_tile(Rectangle part, Strip a, const Panels *b, float *sums,
                                        const GemmResult *result) {
    a.data += part.row * a.row;
    return (UnitTile){.rows = part.rows,
                      .columns = part.columns,
                      .words = b->rows,
                      .width = b->width,
                      .a = a,
                      .panel = b->data + part.column * b->rows,
                      .sums = sums,
                      .result = gemm_result_from(result, part.row, part.column)};
}

/* Takes `count` rows of sums, from `first`, to the result. */
static ALWAYS_INLINE void finish_rows(DType type, const UnitTile *tile, int64_t first,
                                      int64_t count) {
    const GemmResult result = gemm_result_from(&tile->result, first, 0);
    const float *sums = tile->sums + first * tile->width;
    if (type == DT_BF16) {
        PER_ISA(gemm_finish)(count, tile->columns, sums, tile->width, &result);
        return;
    }
    for (int64_t row = 0; row < count; row++, sums += tile->width) {
        int32_t correction = 0; /* see integer_tile.h */
        if (QUAD_BIAS != 0) {
            memcpy(&correction, tile->a.data + (first + row + 1) * tile->a.row - 1,
                   sizeof correction);
        }
        float *to = result.to + row * result.to_row;
        for (int64_t at = 0; at < tile->columns; at += LANES) {
            vu32 x = (vu32)v_load_i32(sums + at) + (uint32_t)correction;
            v_store_i32(to + at, (vi32)(result.addend != NULL ? x + (vu32)v_load_i32(to + at) : x));
        }
    }
}

/* bfloat16. A packed row of a is filled up with zeros to a multiple of GEMM_ALIGNMENT words, and
 * its last GEMM_ALIGNMENT words begin with its least ranks. */

static ALWAYS_INLINE vu32 ranks_of_row(Strip a, int64_t row) {
    return (vu32)v_load(a.data + (row + 1) * a.row - GEMM_ALIGNMENT);
}

/* `from` may be `to`. */
static void pack_row(float *to, int64_t words, const char *from, int64_t depth) {
    vu32 least = NO_RANKS;
    int64_t at = 0;
    for (; at + 2 * LANES <= depth; at += 2 * LANES) {
        vf32 pairs = v_load(from + at * HALF);
        v_store(to + at / 2, pairs);
        least = least_ranks(least, pairs);
    }
    for (; at < round_up(depth, 2 * GEMM_ALIGNMENT); at += 2 * LANES) {
        vf32 pairs = {0};
        if (at < depth) {
            copy_short(&pairs, from + at * HALF, (depth - at) * HALF);
        }
        v_store(to + at / 2, pairs);
        least = least_ranks(least, pairs);
    }
    v_store(to + words - GEMM_ALIGNMENT, (vf32)least);
}

/* Up to LANES rows, from contiguous columns that are `step` bytes apart. */
static ALWAYS_INLINE void turn_rows(float *to, int64_t words, int64_t rows, const char *from,
                                    int64_t step, int64_t depth) {
    for (int64_t first = 0; first < depth; first += 2 * LANES) {
        vf32 square[LANES];
        UNROLLED for (int64_t i = 0; i < LANES; i++) {
            /* What stands in past the depth is made zero by pack_row. */
            const char *even = from + min_i64(first + 2 * i, depth - 1) * step;
            const char *odd = from + min_i64(first + 2 * i + 1, depth - 1) * step;
            square[i] = (vf32)(load_halves(even, rows) | load_halves(odd, rows) << 16);
        }
        v_transpose(square);
        UNROLLED for (int64_t i = 0; i < LANES; i++) {
            if (i < rows) {
                v_store(to + i * words + first / 2, square[i]);
            }
        }
    }
}

static Strip pack_rows_of_pairs(const Matrix *a, Rectangle block, float *buffer) {
    const int64_t depth = block.columns;
    int64_t words = round_up(depth, 2 * GEMM_ALIGNMENT) / 2 + GEMM_ALIGNMENT;
    bool has_rows = matrix_has_rows_of(a, DT_BF16);
    if (!has_rows && a->pack == NULL && a->row_stride == 1) {
        for (int64_t row = 0; row < block.rows; row += LANES) {
            turn_rows(buffer + row * words, words, block.rows - row,
                      matrix_at(a, block.row + row, block.column), a->column_stride * HALF, depth);
        }
    } else if (!has_rows) {
        words = unit_row_words(depth);
        Panels rows = PANELS(buffer, block.rows, depth, words);
        PER_ISA(gemm_convert)(a, block.row, block.column, &rows);
        join_columns(&rows);
    }
    for (int64_t row = 0; row < block.rows; row++) {
        float *to = buffer + row * words;
        pack_row(to, words, has_rows ? matrix_at(a, block.row + row, block.column) : to, depth);
    }
    return (Strip){buffer, words, 1};
}

static int least_exponent_of_rows(Strip a, int64_t first, int64_t end) {
    vu32 least = NO_RANKS;
    for (int64_t row = first; row < end; row++) {
        least = v_min_halves(least, ranks_of_row(a, row));
    }
    return least_exponent(least);
}

static bool may_flush(Strip a, int64_t first, int64_t end, const Panels *b) {
    int of_a = least_exponent_of_rows(a, first, end);
    return v_any(may_meet_subnormals(of_a, v_splat_i32(b->least_exponent)));
}

/* Sums again, with vectors, each element whose own row and column could meet a subnormal. The unit
 * rounds in its own way, so choosing by blocks would make results depend on the thread count.
 * `load_b` gives one word of LANES columns. */
static ALWAYS_INLINE void mend_subnormals(const UnitTile *tile,
                                          vf32 load_b(const UnitTile *, int64_t, int64_t)) {
    enum { TOGETHER = 8 };
    for (int64_t column = 0; column < tile->columns; column += LANES) {
        vu32 least = NO_RANKS;
        for (int64_t word = 0; word < tile->words; word++) {
            least = least_ranks(least, load_b(tile, word, column));
        }
        vi32 of_b = least_exponents(least);
        for (int64_t first = 0; first < tile->rows; first += TOGETHER) {
            int64_t end = min_i64(first + TOGETHER, tile->rows);
            if (!v_any(may_meet_subnormals(least_exponent_of_rows(tile->a, first, end), of_b))) {
                continue;
            }
            vf32 sums[TOGETHER] = {0};
            for (int64_t word = 0; word < tile->words; word++) {
                vf32 across = load_b(tile, word, column);
                UNROLLED for (int64_t i = 0; i < TOGETHER; i++) {
                    int32_t down;
                    memcpy(&down, tile->a.data + min_i64(first + i, end - 1) * tile->a.row + word,
                           sizeof down);
                    sums[i] = dot_subnormal_pairs((vf32)v_splat_i32(down), across, sums[i]);
                }
            }
            for (int64_t row = first; row < end; row++) {
                vi32 mask = may_meet_subnormals(least_exponent(ranks_of_row(tile->a, row)), of_b);
                float *own = tile->sums + row * tile->width + column;
                v_store(own, v_select(mask, sums[row - first], v_load(own)));
            }
        }
    }
}

#define UNIT_PAIRS                                                          \
    PAIR_OPERANDS, .accumulator = DT_F32, .uses_matrix_unit = true,         \
        .depth_multiple = 2 * GEMM_ALIGNMENT, .pack_a = pack_rows_of_pairs, \
        .convert = PER_ISA(gemm_convert), .finish = PER_ISA(gemm_finish)

/* Integers. Packing and skinny products are those of int8_quads. */

extern const Microkernel PER_ISA(microkernel_int8_quads);
#define QUADS PER_ISA(microkernel_int8_quads)

static Strip pack_rows_of_quads(const Matrix *a, Rectangle block, float *buffer) {
    return QUADS.pack_a(a, block, buffer);
}

static bool reads_quads_in_place(const Matrix *b, int64_t depth) {
    return QUADS.reads_in_place(b, depth);
}

static void multiply_skinny_quads(const Matrix *b, int64_t row, int64_t column,
                                  const SkinnyProduct *product) {
    QUADS.multiply_skinny(b, row, column, product);
}

#define UNIT_QUADS                                                                 \
    .a_dtypes = DTYPE_BIT(DT_I8), .b_dtypes = DTYPE_BIT(DT_I8) | DTYPE_BIT(DT_I4), \
    .accumulator = DT_I32, .uses_matrix_unit = true, .packed = DT_I8,              \
    .depth_multiple = QUANTIZED_RUN, .pack_a = pack_rows_of_quads,                 \
    .reads_in_place = reads_quads_in_place, .multiply_skinny = multiply_skinny_quads
