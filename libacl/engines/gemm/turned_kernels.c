/* A few rows times contiguous columns, as in a linear layer that decodes a batch. Packing b would
 * transpose all of it for one brief use. So the tile is turned: a is in panels, and b's columns
 * stream by them. */
#include "engines/gemm/tile.h"

/* GROUP columns are summed, and then turned back in whole squares. */
enum { GROUP = TILE_ROWS * GEMM_ALIGNMENT / 2 };

/* Rows of scratch are an odd number of lines apart, so that they use all sets of the cache. */
enum {
    STRIP_ROW = MAX_BLOCK_DEPTH + GEMM_ALIGNMENT,
    TURNED_ROW = MAX_TURNED_ROWS + GEMM_ALIGNMENT
};
_Static_assert(GROUP % LANES == 0, "a group is whole vectors");

typedef struct Columns {
    const char *first;
    int64_t step; /* in bytes */
    int64_t count;
    int64_t ahead,
        pace; /* the bytes from a column to where a tile fetches, and more at each vector */
} Columns;

/* Steps `at` to `end` of depth. `strip` has a row for each column of b. */
static ALWAYS_INLINE void add_products(vf32 sums[TILE_ROWS][TILE_VECTORS], const float *panel,
                                       const float *strip, int64_t at, int64_t end) {
    ROLLED for (; at < end; at++) {
        vf32 across[TILE_VECTORS];
        UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
            across[part] = v_load(panel + at * TILE_COLUMNS + part * LANES);
        }
        UNROLLED for (int64_t i = 0; i < TILE_ROWS; i++) {
            vf32 down = splat_from(strip + i * STRIP_ROW + at);
            UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
                sums[i][part] = v_fma(across[part], down, sums[i][part]);
            }
        }
    }
}

static ALWAYS_INLINE void store_sums(vf32 sums[TILE_ROWS][TILE_VECTORS], float *to) {
    UNROLLED for (int64_t i = 0; i < TILE_ROWS; i++) {
        UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
            v_store(to + i * TURNED_ROW + part * LANES, sums[i][part]);
        }
    }
}

/* Columns of a half type become float32 while they meet the first panel, a vector ahead of their
 * use. Past the last column, the last one is repeated. */
static ALWAYS_INLINE void sum_converting(DType type, const Panels *a, Columns b, float *strip,
                                         float *to) {
    const int64_t size = float_size(type), whole = a->rows / LANES * LANES;
    const float *panel = a->data;
    const char *from[TILE_ROWS];
    UNROLLED for (int64_t i = 0; i < TILE_ROWS; i++) {
        from[i] = b.first + min_i64(i, b.count - 1) * b.step;
        if (whole > 0) {
            v_store(strip + i * STRIP_ROW, v_load_as(type, from[i]));
        }
    }
    for (int64_t i = 0; whole < a->rows && i < TILE_ROWS; i++) {
        const char *rest = b.first + min_i64(i, b.count - 1) * b.step + whole * size;
        v_store(strip + i * STRIP_ROW + whole, v_load_partial_as(type, rest, a->rows - whole));
    }
    vf32 sums[TILE_ROWS][TILE_VECTORS] = {0};
    int64_t at = 0;
    for (; at + LANES < whole; at += LANES, b.ahead += b.pace) {
        UNROLLED for (int64_t i = 0; i < TILE_ROWS; i++) {
            v_prefetch(from[i], b.ahead);
            v_store(strip + i * STRIP_ROW + at + LANES,
                    v_load_as(type, from[i] + (at + LANES) * size));
        }
        add_products(sums, panel, strip, at, at + LANES);
    }
    add_products(sums, panel, strip, at, a->rows);
    store_sums(sums, to);
}

static void sum_f16(const Panels *a, const Columns *b, float *strip, float *to) {
    sum_converting(DT_F16, a, *b, strip, to);
}

static void sum_bf16(const Panels *a, const Columns *b, float *strip, float *to) {
    sum_converting(DT_BF16, a, *b, strip, to);
}

static void sum_converted(const float *panel, int64_t depth, Columns b, const float *strip,
                          float *to) {
    vf32 sums[TILE_ROWS][TILE_VECTORS] = {0};
    int64_t at = 0;
    for (; at + LANES <= depth; at += LANES, b.ahead += b.pace) {
        UNROLLED for (int64_t i = 0; i < TILE_ROWS; i++) {
            v_prefetch(b.first + b.ahead, i * b.step);
        }
        add_products(sums, panel, strip, at, at + LANES);
    }
    add_products(sums, panel, strip, at, depth);
    store_sums(sums, to);
}

/* The panels share the fetching of the next tile's columns. */
static void sum_halves(const Panels *a, const Matrix *b, Rectangle group, float *to) {
    _Alignas(LINE_BYTES) float strip[TILE_ROWS * STRIP_ROW];
    const int64_t size = float_size(b->dtype), step = b->column_stride * size;
    const int64_t pace = ceil_div(LANES * size, ceil_div(a->columns, TILE_COLUMNS));
    const int64_t ahead = TILE_ROWS * step + LINE_BYTES / 2;
    const char *first = matrix_at(b, group.row, group.column);
    for (int64_t i = 0; i < group.columns; i += TILE_ROWS, to += (int64_t)TILE_ROWS * TURNED_ROW) {
        Columns own = {first + i * step, step, group.columns - i, ahead, pace};
        (b->dtype == DT_F16 ? sum_f16 : sum_bf16)(a, &own, strip, to);
        for (int64_t row = TILE_COLUMNS; row < a->columns; row += TILE_COLUMNS) {
            own.ahead += a->rows / LANES * pace;
            sum_converted(a->data + row * a->rows, a->rows, own, strip, to + row);
        }
    }
}

/* To the usual tiles, float32 columns are rows that they read in place. */
static void sum_floats(Panels a, const Matrix *b, Rectangle group, float *to) {
    a.columns = round_up(a.columns, LANES);
    Strip columns = {matrix_at(b, group.row, group.column), b->column_stride, 1};
    PER_ISA(gemm_multiply)(group.columns, columns, &a,
                           &(GemmResult){.to = to, .to_row = TURNED_ROW, .alpha = 1});
}

void PER_ISA(gemm_multiply_turned)(const Panels *a, const Matrix *b, Rectangle block,
                                   const GemmResult *result) {
    _Alignas(LINE_BYTES) float turned[GROUP * TURNED_ROW], sums[LANES * GROUP];
    for (int64_t first = 0; first < block.columns; first += GROUP) {
        Rectangle group = {block.row, block.column + first, block.rows,
                           min_i64(GROUP, block.columns - first)};
        if (b->dtype == DT_F32) {
            sum_floats(*a, b, group, turned);
        } else {
            sum_halves(a, b, group, turned);
        }
        for (int64_t row = 0; row < a->columns; row += LANES) {
            Panels back = PANELS(sums, min_i64(LANES, a->columns - row), group.columns, GROUP);
            PER_ISA(gemm_convert)(&(Matrix){turned, DT_F32, 1, TURNED_ROW, NULL}, row, 0, &back);
            const GemmResult own = gemm_result_from(result, row, first);
            PER_ISA(gemm_finish)(back.rows, back.columns, sums, GROUP, &own);
        }
    }
}
