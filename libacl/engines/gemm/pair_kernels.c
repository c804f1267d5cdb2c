/* Packs the operands of a bfloat16 product as pairs. */
#include "base/util.h"
#include "cpu/simd/simd.h"
#include "engines/gemm/kernels.h"

enum { HALF = 2 };

static ALWAYS_INLINE vu32 load_halves(const char *from, int64_t count) {
    return v_widen(count >= LANES ? v_load_half(from) : v_load_half_partial(from, count));
}

static void pack_rows(Panels to, int64_t depth, const char *from, int64_t step) {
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
            }
        }
    }
}

/* The pairs are there already, so they are moved as floats are. */
static void pack_columns(Panels to, int64_t depth, const char *from, int64_t step) {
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
            }
        }
    }
}

static void pack(const Panels *to, int64_t depth, const void *from, int64_t from_row,
                 int64_t from_column) {
    if (from_column == 1) {
        pack_rows(*to, depth, from, from_row * HALF);
    } else {
        pack_columns(*to, depth, from, from_column * HALF);
    }
}

static void join_rows(Panels *panels) {
    const Panels from = *panels;
    const int64_t pairs = panels->rows = ceil_div(from.rows, 2);
    for (int64_t first = 0; first < from.columns; first += from.width) {
        const float *even = from.data + first * from.rows;
        float *to = from.data + first * pairs;
        int64_t width = min_i64(from.width, from.columns - first);
        for (int64_t row = 0; row < from.rows; row += 2, even += 2 * from.width, to += from.width) {
            for (int64_t at = 0; at < width; at += LANES) {
                vu32 odd = row + 1 < from.rows ? (vu32)v_load(even + from.width + at) : (vu32){0};
                v_store(to + at, (vf32)((vu32)v_load(even + at) >> 16 | odd));
            }
        }
    }
}

static void join_columns(const Panels *panel) {
    for (int64_t row = 0; row < panel->rows; row++) {
        float *floats = panel->data + row * panel->width;
        for (int64_t at = 0; at < panel->columns; at += LANES) {
            vf32 x = v_load_partial(floats + at, min_i64(panel->columns - at, LANES));
            v_store_half(floats + at / 2, v_narrow((vu32)x >> 16));
        }
    }
}

const PairKernels PER_ISA(pair_kernels) = {pack, join_rows, join_columns};
