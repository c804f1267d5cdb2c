/* For the microkernels that take bfloat16 as it is. A word is a pair of neighbours in depth, and an
 * odd depth ends with a zero. Their instructions flush subnormals, so packing notes exponents. */
#pragma once

#include "engines/gemm/kernels.h"

enum { HALF = 2 };

/* A half's rank is its bits without the sign and less one, so that zeros come last. */
#define NO_RANKS (~(vu32){0})

typedef uint16_t Halves __attribute__((vector_size(VECTOR_BYTES)));

#if defined(SIMD_NEON)
static inline vu32 v_min_halves(vu32 a, vu32 b) {
    return (vu32)vminq_u16((Halves)a, (Halves)b);
}
#elif !defined(SIMD_DOTS_PAIRS)
static inline vu32 v_min_halves(vu32 a, vu32 b) {
    return b ^ ((a ^ b) & (vu32)((Halves)a < (Halves)b));
}
#endif

static ALWAYS_INLINE vu32 least_ranks(vu32 least, vf32 pairs) {
    return v_min_halves(least, (vu32)((Halves)pairs + (Halves)pairs - 1));
}

/* Of each lane. They are biased, and 256 if there were only zeros. */
static ALWAYS_INLINE vi32 least_exponents(vu32 least) {
    return (vi32)(v_min_halves(least, least >> 16) + 1) >> 8;
}

static int least_exponent(vu32 least) {
    return (int)v_reduce(v_from_i32(least_exponents(least)), v_min);
}

/* Every sum is a multiple of the product of the operands' least last places. If that is a normal
 * number, and so are the operands, an instruction that takes subnormals as zero meets none. */
static ALWAYS_INLINE vi32 may_meet_subnormals(int of_a, vi32 of_b) {
    enum { LAST_PLACE_BIAS = 127 + 7, LEAST_NORMAL = -126 };
    return (v_splat_i32(of_a) == 0) | (of_b == 0) |
           (of_a + of_b - 2 * LAST_PLACE_BIAS < LEAST_NORMAL);
}

/* c plus the products of each lane's pairs, subnormals included. */
static ALWAYS_INLINE vf32 dot_subnormal_pairs(vf32 a, vf32 b, vf32 c) {
    c = v_fma((vf32)((vu32)a & 0xFFFF0000), (vf32)((vu32)b & 0xFFFF0000), c);
    return v_fma((vf32)((vu32)a << 16), (vf32)((vu32)b << 16), c);
}

static ALWAYS_INLINE vu32 load_halves(const char *from, int64_t count) {
    return v_widen(count >= LANES ? v_load_half(from) : v_load_half_partial(from, count));
}

/* This and the next two give the least ranks of what they packed. */
static vu32 pack_rows(Panels to, int64_t depth, const char *from, int64_t step) {
    vu32 least = NO_RANKS;
    for (int64_t row = 0; row < to.rows; row++, from += 2 * step) {
        bool is_whole = 2 * row + 1 < depth;
        for (int64_t first = 0; first < to.columns; first += to.width) {
            float *target = to.data + first * to.rows + row * to.width;
            int64_t end = min_i64(first + to.width, to.columns);
            for (int64_t at = first; at < end; at += LANES, target += LANES) {
                v_prefetch(from, 4 * step + at * HALF);
                v_prefetch(from, 5 * step + at * HALF);
                vu32 pairs = load_halves(from + at * HALF, end - at);
                if (is_whole) {
                    pairs |= load_halves(from + step + at * HALF, end - at) << 16;
                }
                v_store(target, (vf32)pairs);
                least = least_ranks(least, (vf32)pairs);
            }
        }
    }
    return least;
}

/* The pairs are there already, so they are moved as floats are. */
static vu32 pack_columns(Panels to, int64_t depth, const char *from, int64_t step) {
    vu32 least = NO_RANKS;
    for (int64_t column = 0; column < to.columns; column += LANES, from += LANES * step) {
        float *target = panels_at(&to, 0, column);
        int64_t width = min_i64(to.columns - column, LANES), row = 0;
        for (; width == LANES && row + LANES <= depth / 2; row += LANES) {
            vf32 square[LANES];
            UNROLLED for (int64_t i = 0; i < LANES; i++) {
                v_prefetch(from, (i + LANES) * step + 2 * row * HALF);
                square[i] = v_load(from + i * step + 2 * row * HALF);
            }
            v_transpose(square);
            UNROLLED for (int64_t i = 0; i < LANES; i++) {
                v_store(target + (row + i) * to.width, square[i]);
                least = least_ranks(least, square[i]);
            }
        }
        for (; row < to.rows; row += LANES) {
            vf32 square[LANES] = {0};
            int64_t bytes = min_i64((depth - 2 * row) * HALF, VECTOR_BYTES);
            ROLLED for (int64_t i = 0; i < width; i++) {
                copy_short(&square[i], from + i * step + 2 * row * HALF, bytes);
            }
            v_transpose(square);
            ROLLED for (int64_t i = 0; i < min_i64(to.rows - row, LANES); i++) {
                v_store(target + (row + i) * to.width, square[i]);
                least = least_ranks(least, square[i]);
            }
        }
    }
    return least;
}

/* In place, from floats that were bfloat16. */
static vu32 join_rows(Panels *panels) {
    vu32 least = NO_RANKS;
    const Panels from = *panels;
    const int64_t pairs = panels->rows = ceil_div(from.rows, 2);
    for (int64_t first = 0; first < from.columns; first += from.width) {
        const float *even = from.data + first * from.rows;
        float *to = from.data + first * pairs;
        int64_t width = min_i64(from.width, from.columns - first);
        for (int64_t row = 0; row < from.rows; row += 2, even += 2 * from.width, to += from.width) {
            for (int64_t at = 0; at < width; at += LANES) {
                vu32 odd = row + 1 < from.rows ? (vu32)v_load(even + from.width + at) : (vu32){0};
                vf32 joined = (vf32)((vu32)v_load(even + at) >> 16 | odd);
                v_store(to + at, joined);
                least = least_ranks(least, joined);
            }
        }
    }
    return least;
}

/* Likewise, within one panel. */
static void join_columns(const Panels *panel) {
    for (int64_t row = 0; row < panel->rows; row++) {
        float *floats = panel->data + row * panel->width;
        for (int64_t at = 0; at < panel->columns; at += LANES) {
            vf32 x = v_load_partial(floats + at, min_i64(panel->columns - at, LANES));
            v_store_half(floats + at / 2, v_narrow((vu32)x >> 16));
        }
    }
}

static void pack_pairs(const Matrix *b, int64_t row, int64_t column, Panels *to) {
    if (b->pack != NULL || (b->row_stride != 1 && b->column_stride != 1)) {
        PER_ISA(gemm_convert)(b, row, column, to);
        to->least_exponent = least_exponent(join_rows(to));
        return;
    }
    const char *from = matrix_at(b, row, column);
    int64_t depth = to->rows;
    to->rows = ceil_div(depth, 2);
    to->least_exponent = least_exponent(
        b->column_stride == 1 ? pack_rows(*to, depth, from, b->row_stride * HALF)
                              : pack_columns(*to, depth, from, b->column_stride * HALF));
}

#define PAIR_OPERANDS                                                                  \
    .a_dtypes = DTYPE_BIT(DT_BF16), .b_dtypes = DTYPE_BIT(DT_BF16), .packed = DT_BF16, \
    .reads_in_place = PER_ISA(gemm_reads_in_place),                                    \
    .multiply_skinny = PER_ISA(gemm_multiply_skinny)
