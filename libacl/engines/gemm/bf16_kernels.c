/* The microkernels that multiply bfloat16 two to a lane. A word is a pair of neighbours in depth,
 * and an odd depth ends with a zero. */
#include "engines/gemm/tile.h"

#if defined(SIMD_DOTS_PAIRS)
enum { HALF = 2 };

/* A half's rank is its bits without the sign and less one, so that zeros come last. */
#define NO_RANKS (~(vu32){0})

static ALWAYS_INLINE vu32 least_ranks(vu32 least, vf32 pairs) {
    typedef uint16_t Halves __attribute__((vector_size(VECTOR_BYTES)));
    return v_min_halves(least, (vu32)((Halves)pairs + (Halves)pairs - 1));
}

/* Biased, and 256 if there were only zeros. */
static int least_exponent(vu32 least) {
    vu32 ranks = v_min_halves(least, least >> 16);
    return ((int)v_reduce(v_from_i32((vi32)ranks), v_min) + 1) >> 8;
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

static void pack_b(const Matrix *b, int64_t row, int64_t column, Panels *to) {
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

static Strip pack_a(const Matrix *a, Rectangle block, float *buffer) {
    if (a->pack == NULL && a->column_stride == 1 && (a->row_stride | block.columns) % 2 == 0) {
        return (Strip){matrix_at(a, block.row, block.column), a->row_stride / 2, 1};
    }
    if (a->pack == NULL && a->row_stride == 1) {
        Matrix transposed = matrix_transposed(*a);
        pack_b(&transposed, block.column, block.row,
               &PANELS(buffer, block.columns, block.rows, MAX_STRIP_ROWS));
        return (Strip){buffer, 1, MAX_STRIP_ROWS};
    }
    Panels rows =
        PANELS(buffer, block.rows, block.columns, round_up(block.columns, GEMM_ALIGNMENT));
    PER_ISA(gemm_convert)(a, block.row, block.column, &rows);
    join_columns(&rows);
    return (Strip){buffer, rows.width, 1};
}

/* v_dot_pairs with subnormals. Where there are none the bits are the same, so results do not
 * depend on how a product is cut into blocks. */
static ALWAYS_INLINE vf32 dot_subnormal_pairs(vf32 a, vf32 b, vf32 c) {
    c = v_fma((vf32)((vu32)a & 0xFFFF0000), (vf32)((vu32)b & 0xFFFF0000), c);
    return v_fma((vf32)((vu32)a << 16), (vf32)((vu32)b << 16), c);
}

DEFINE_MULTIPLY(multiply_flushing, v_dot_pairs)
DEFINE_MULTIPLY(multiply_subnormal, dot_subnormal_pairs)

/* Of `runs` runs of `length` pairs. */
static vu32 scan_ranks(const float *pairs, int64_t runs, int64_t stride, int64_t length) {
    const int64_t ahead = TILE_ROWS * stride * (int64_t)sizeof(float);
    vu32 least = NO_RANKS;
    for (int64_t run = 0; run < runs; run++) {
        const float *from = pairs + run * stride;
        int64_t at = 0;
        for (; at + LANES <= length; at += LANES) {
            v_prefetch(from + at, ahead);
            least = least_ranks(least, v_load(from + at));
        }
        if (at < length) {
            least = least_ranks(least, v_load_partial(from + at, length - at));
        }
    }
    return least;
}

/* Every sum is a multiple of the product of the operands' least last places. If that is a normal
 * number, and so are the operands, the flushing kernel meets no subnormal. */
static void multiply_scanned(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    enum { LAST_PLACE_BIAS = 127 + 7, LEAST_NORMAL = -126 };
    int of_b = b->least_exponent;
    int of_a = least_exponent(a.column == 1 ? scan_ranks(a.data, rows, a.row, b->rows)
                                            : scan_ranks(a.data, b->rows, a.column, rows));
    bool is_normal = of_a > 0 && of_b > 0 && of_a + of_b - 2 * LAST_PLACE_BIAS >= LEAST_NORMAL;
    (is_normal ? multiply_flushing : multiply_subnormal)(rows, a, b, result);
}

/* Rows that lie in memory are scanned just ahead of the tile that takes them, so that fetching the
 * next ones overlaps its arithmetic. */
static void multiply(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    bool waits_for_a = a.column == 1 && b->columns <= TILE_COLUMNS;
    GemmResult own = *result;
    for (; waits_for_a && rows >= 2 * (int64_t)TILE_ROWS; rows -= TILE_ROWS) {
        multiply_scanned(TILE_ROWS, a, b, &own);
        a.data += TILE_ROWS * a.row;
        own.to += TILE_ROWS * own.to_row;
        own.addend = own.addend != NULL ? own.addend + TILE_ROWS * own.addend_row : NULL;
    }
    multiply_scanned(rows, a, b, &own);
}

#define PAIRS                                                                                      \
    FLOAT_TILE, .a_dtypes = DTYPE_BIT(DT_BF16), .b_dtypes = DTYPE_BIT(DT_BF16), .packed = DT_BF16, \
        .depth_multiple = GEMM_ALIGNMENT, .pack_a = pack_a, .pack_b = pack_b,                      \
        .reads_in_place = PER_ISA(gemm_reads_in_place),                                            \
        .multiply_skinny = PER_ISA(gemm_multiply_skinny)

/* Only AMD's CPUs are known to run the dot product at the rate of a multiply-add. */
MICROKERNEL(bf16, PAIRS, .needs = CPU_AVX512_BF16, .prefers = CPU_VENDOR_AMD, .multiply = multiply);

/* What the first falls back on. By itself it is no faster than the float32 one. */
MICROKERNEL(bf16_subnormal, PAIRS, .multiply = multiply_subnormal);
#endif
