/* A complex product is a real one, in which each row of b is followed by i times itself. */
#include "engines/gemm/f64_kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

enum {
    WIDTH = LANES / 2,
    TILE_ROWS = 6,
    TILE_VECTORS = SIMD_REGISTERS / 8,
    TILE_COLUMNS = TILE_VECTORS * WIDTH,
    PANEL_DEPTH = 16384 / (TILE_VECTORS * VECTOR_BYTES), /* so that a panel stays in the L1 cache */
};

typedef vf64 PanelRow[TILE_VECTORS];

/* This and store move as many as fit of `count` elements, which may be none or fewer. */
static ALWAYS_INLINE vf64 load(const Real *from, int64_t count) {
    return count >= WIDTH ? v_load_f64(from) : (vf64)v_load_partial(from, 2 * max_i64(count, 0));
}

static ALWAYS_INLINE void store(Real *to, vf64 x, int64_t count) {
    if (count >= WIDTH) {
        v_store_f64(to, x);
    } else if (count > 0) {
        v_store_partial(to, (vf32)x, 2 * count);
    }
}

#define SIGN_OF_REAL_PART(i, unused) ((i) % 4 == 1 ? INT32_MIN : 0)

static ALWAYS_INLINE vf64 times_i(vf64 z) {
    vi32 swapped = __builtin_shufflevector((vi32)z, (vi32)z, EACH_LANE(LANE_XOR, 2));
    return (vf64)(swapped ^ (vi32){EACH_LANE(SIGN_OF_REAL_PART, 0)});
}

static void pack(PanelRow *panel, Rows b, int64_t columns, int64_t depth, bool is_complex) {
    for (int64_t k = 0; k < depth; k += 1 + is_complex, b.first += b.stride) {
        UNROLLED for (int64_t j = 0; j < TILE_VECTORS; j++) {
            v_prefetch(b.first, (TILE_COLUMNS + j * WIDTH) * (int64_t)sizeof(double));
            panel[k][j] = load(b.first + j * WIDTH, columns - j * WIDTH);
            if (is_complex) {
                panel[k + 1][j] = times_i(panel[k][j]);
            }
        }
    }
}

static ALWAYS_INLINE void multiply_tile(Rows out, Rows a, PanelRow *panel, int rows,
                                        int64_t columns, int64_t depth, bool adds) {
    vf64 sums[TILE_ROWS][TILE_VECTORS] = {0};
    UNROLLED for (int i = 0; i < rows; i++) {
        v_prefetch(out.first + i * out.stride, (TILE_COLUMNS - 1) * sizeof(double));
    }
    ROLLED for (int64_t k = 0; k < depth; k++) {
        UNROLLED for (int i = 0; i < rows; i++) {
            vf64 x = v_splat_f64(a.first[i * a.stride + k]);
            UNROLLED for (int j = 0; j < TILE_VECTORS; j++) {
                sums[i][j] = v_fma_f64(x, panel[k][j], sums[i][j]);
            }
        }
    }
    UNROLLED for (int i = 0; i < rows; i++) {
        UNROLLED for (int64_t j = 0; j < TILE_VECTORS; j++) {
            Real *to = out.first + i * out.stride + j * WIDTH;
            int64_t count = columns - j * WIDTH;
            store(to, adds ? load(to, count) + sums[i][j] : sums[i][j], count);
        }
    }
}

static void multiply(Rows out, Rows a, Rows b, int64_t rows, int64_t columns, int64_t depth,
                     bool is_complex) {
    PanelRow panel[PANEL_DEPTH];
    for (int64_t k = 0; k < depth; k += PANEL_DEPTH) {
        int64_t part = min_i64(PANEL_DEPTH, depth - k);
        for (int64_t j = 0; j < columns; j += TILE_COLUMNS) {
            pack(panel, rows_from(b, is_complex ? k / 2 : k, j), columns - j, part, is_complex);
            int64_t i = 0;
            for (; i + TILE_ROWS <= rows; i += TILE_ROWS) {
                multiply_tile(rows_from(out, i, j), rows_from(a, i, k), panel, TILE_ROWS,
                              columns - j, part, k > 0);
            }
            for (; i + 2 <= rows; i += 2) {
                multiply_tile(rows_from(out, i, j), rows_from(a, i, k), panel, 2, columns - j, part,
                              k > 0);
            }
            if (i < rows) {
                multiply_tile(rows_from(out, i, j), rows_from(a, i, k), panel, 1, columns - j, part,
                              k > 0);
            }
        }
    }
}

const F64Kernels PER_ISA(f64_kernels) = {multiply};
