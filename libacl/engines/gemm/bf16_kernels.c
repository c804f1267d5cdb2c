/* The microkernels that multiply bfloat16 two to a lane. */
#include "engines/gemm/tile.h"

#if defined(SIMD_DOTS_PAIRS)
#include "engines/gemm/pairs.h"

static Strip pack_a(const Matrix *a, Rectangle block, float *buffer) {
    if (a->pack == NULL && a->column_stride == 1 && (a->row_stride | block.columns) % 2 == 0) {
        return (Strip){matrix_at(a, block.row, block.column), a->row_stride / 2, 1};
    }
    if (a->pack == NULL && a->row_stride == 1) {
        Matrix transposed = matrix_transposed(*a);
        pack_pairs(&transposed, block.column, block.row,
                   &PANELS(buffer, block.columns, block.rows, MAX_STRIP_ROWS));
        return (Strip){buffer, 1, MAX_STRIP_ROWS};
    }
    Panels rows =
        PANELS(buffer, block.rows, block.columns, round_up(block.columns, GEMM_ALIGNMENT));
    PER_ISA(gemm_convert)(a, block.row, block.column, &rows);
    join_columns(&rows);
    return (Strip){buffer, rows.width, 1};
}

/* Where there are no subnormals the two give the same bits, so results do not depend on how a
 * product is cut into blocks. */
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

static void multiply_scanned(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    int of_a = least_exponent(a.column == 1 ? scan_ranks(a.data, rows, a.row, b->rows)
                                            : scan_ranks(a.data, b->rows, a.column, rows));
    bool may_flush = v_any(may_meet_subnormals(of_a, v_splat_i32(b->least_exponent)));
    (may_flush ? multiply_subnormal : multiply_flushing)(rows, a, b, result);
}

/* Rows that lie in memory are scanned just ahead of the tile that takes them, so that fetching the
 * next ones overlaps its arithmetic. */
static void multiply(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    bool waits_for_a = a.column == 1 && b->columns <= TILE_COLUMNS;
    GemmResult own = *result;
    for (; waits_for_a && rows >= 2 * (int64_t)TILE_ROWS; rows -= TILE_ROWS) {
        multiply_scanned(TILE_ROWS, a, b, &own);
        a.data += TILE_ROWS * a.row;
        own = gemm_result_from(&own, TILE_ROWS, 0);
    }
    multiply_scanned(rows, a, b, &own);
}

#define PAIRS                                                                      \
    FLOAT_TILE, PAIR_OPERANDS, .depth_multiple = GEMM_ALIGNMENT, .pack_a = pack_a, \
        .pack_b = pack_pairs

/* Only AMD's CPUs are known to run the dot product at the rate of a multiply-add. */
MICROKERNEL(bf16, PAIRS, .needs = CPU_AVX512_BF16, .prefers = CPU_VENDOR_AMD, .multiply = multiply);

/* What the first falls back on. By itself it is no faster than the float32 one. */
MICROKERNEL(bf16_subnormal, PAIRS, .multiply = multiply_subnormal);
#endif
