/* The microkernel: a tile of the result stays in registers while a's rows, in the first-level
 * cache, meet a panel of b that streams from the second. */
#include "engines/gemm/kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

enum { TILE_ROWS = 6, TILE_VECTORS = SIMD_REGISTERS / 8, PANEL_WIDTH = TILE_VECTORS * LANES };

static ALWAYS_INLINE void store_result(const GemmResult *result, int64_t row, int64_t column,
                                       vf32 sum, int64_t count) {
    float *to = result->to + row * result->to_row + column;
    sum *= result->alpha;
    if (result->addend != NULL) {
        const float *from = result->addend + row * result->addend_row + column;
        vf32 addend = count >= LANES ? v_load(from) : v_load_partial(from, count);
        sum = v_fma(addend, v_splat(result->beta), sum);
    }
    if (count >= LANES) {
        v_store(to, sum);
    } else {
        v_store_partial(to, sum, count);
    }
}

static void finish(int64_t rows, int64_t columns, const float *sums, int64_t sums_row,
                   const GemmResult *given) {
    const GemmResult result = *given;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t at = 0; at < columns; at += LANES) {
            store_result(&result, row, at, v_load(sums + row * sums_row + at), columns - at);
        }
    }
}

static ALWAYS_INLINE vf32 splat_from(const float *from) {
    float value;
    memcpy(&value, from, sizeof value);
    return v_splat(value);
}

static ALWAYS_INLINE void multiply_tile(vf32 add_product(vf32, vf32, vf32), int rows, int vectors,
                                        int64_t columns, int64_t depth, Floats a, const float *b,
                                        const GemmResult *given) {
    vf32 sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t part = 0; part < vectors; part++) {
            sums[row][part] = (vf32){0};
            v_prefetch(given->to, (row * given->to_row + part * LANES) * (int64_t)sizeof(float));
        }
    }
#pragma GCC unroll 4
    for (int64_t at = 0; at < depth; at++, a.data += a.column, b += PANEL_WIDTH) {
        vf32 across[TILE_VECTORS];
        UNROLLED for (int64_t part = 0; part < vectors; part++) {
            across[part] = v_load(b + part * LANES);
        }
        UNROLLED for (int64_t row = 0; row < rows; row++) {
            vf32 down = splat_from(a.data + row * a.row);
            UNROLLED for (int64_t part = 0; part < vectors; part++) {
                sums[row][part] = add_product(down, across[part], sums[row][part]);
            }
        }
    }
    if (rows == TILE_ROWS && vectors == TILE_VECTORS && columns == PANEL_WIDTH) {
        const GemmResult result = *given;
        UNROLLED for (int64_t row = 0; row < rows; row++) {
            UNROLLED for (int64_t part = 0; part < vectors; part++) {
                store_result(&result, row, part * LANES, sums[row][part], LANES);
            }
        }
        return;
    }
    float edge[TILE_ROWS * PANEL_WIDTH];
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t part = 0; part < vectors; part++) {
            v_store(edge + row * PANEL_WIDTH + part * LANES, sums[row][part]);
        }
    }
    finish(rows, columns, edge, PANEL_WIDTH, given);
}

typedef void Tile(int64_t columns, int64_t depth, const Floats *a, const float *b,
                  const GemmResult *result);

#define DEFINE_TILE(step, rows, vectors)                                                          \
    static void tile_##step##_##rows##_##vectors(int64_t columns, int64_t depth, const Floats *a, \
                                                 const float *b, const GemmResult *result) {      \
        multiply_tile(step, rows, vectors, columns, depth, *a, b, result);                        \
    }
#define TILE_ENTRY(step, rows, vectors) \
    [(rows) - 1][(vectors) - 1] = tile_##step##_##rows##_##vectors,
#define EACH_HEIGHT(f, s, v) f(s, 1, v) f(s, 2, v) f(s, 3, v) f(s, 4, v) f(s, 5, v) f(s, 6, v)
#if SIMD_REGISTERS == 32
#define EACH_TILE(f, s) \
    EACH_HEIGHT(f, s, 1) EACH_HEIGHT(f, s, 2) EACH_HEIGHT(f, s, 3) EACH_HEIGHT(f, s, 4)
#else
#define EACH_TILE(f, s) EACH_HEIGHT(f, s, 1) EACH_HEIGHT(f, s, 2)
#endif

static void multiply_tiles(Tile *const tiles[TILE_ROWS][TILE_VECTORS], int64_t rows, Floats a,
                           const Panels *b, const GemmResult *result) {
    GemmResult own = *result;
    for (int64_t row = 0, height; row < rows; row += height, a.data += height * a.row) {
        /* Two tiles of middling height are quicker than a full one and a very low one. */
        int64_t left = rows - row;
        height = left <= TILE_ROWS ? left : left < TILE_ROWS + 4 ? (left + 1) / 2 : TILE_ROWS;
        for (int64_t column = 0; column < b->columns; column += PANEL_WIDTH) {
            int64_t width = min_i64(b->columns - column, PANEL_WIDTH);
            own.to = result->to + row * own.to_row + column;
            if (result->addend != NULL) {
                own.addend = result->addend + row * own.addend_row + column;
            }
            tiles[height - 1][(width - 1) / LANES](width, b->rows, &a, b->data + column * b->rows,
                                                   &own);
        }
    }
}

#define DEFINE_MICROKERNEL(name, step)                                                     \
    EACH_TILE(DEFINE_TILE, step)                                                           \
    static void name(int64_t rows, Floats a, const Panels *b, const GemmResult *result) {  \
        static Tile *const tiles[TILE_ROWS][TILE_VECTORS] = {EACH_TILE(TILE_ENTRY, step)}; \
        multiply_tiles(tiles, rows, a, b, result);                                         \
    }

DEFINE_MICROKERNEL(multiply, v_fma)
#if defined(SIMD_DOTS_PAIRS)
/* v_dot_pairs with subnormals. Where there are none the bits are the same, so results do not
 * depend on how a product is cut into blocks. */
static ALWAYS_INLINE vf32 dot_tiny_pairs(vf32 a, vf32 b, vf32 c) {
    c = v_fma((vf32)((vu32)a & 0xFFFF0000), (vf32)((vu32)b & 0xFFFF0000), c);
    return v_fma((vf32)((vu32)a << 16), (vf32)((vu32)b << 16), c);
}

DEFINE_MICROKERNEL(multiply_pairs, v_dot_pairs)
DEFINE_MICROKERNEL(multiply_tiny_pairs, dot_tiny_pairs)

/* Each half without its sign and less one, so that zeros become the largest. */
static ALWAYS_INLINE vu32 magnitude_ranks(vf32 pairs) {
    typedef uint16_t Halves __attribute__((vector_size(VECTOR_BYTES)));
    return (vu32)((Halves)pairs + (Halves)pairs - 1);
}

static int least_exponent(const float *pairs, int64_t runs, int64_t stride, int64_t length) {
    enum { SIDE_BY_SIDE = 4, RUNS_AHEAD = 6 };
    const int64_t ahead = RUNS_AHEAD * stride * (int64_t)sizeof(float);
    vu32 least = ~(vu32){0};
    for (int64_t run = 0; run < runs; run++) {
        const float *from = pairs + run * stride;
        int64_t at = 0;
        for (; at + (int64_t)SIDE_BY_SIDE * LANES <= length; at += (int64_t)SIDE_BY_SIDE * LANES) {
            vu32 part = ~(vu32){0};
            UNROLLED for (int64_t i = 0; i < SIDE_BY_SIDE; i++) {
                v_prefetch(from + at + i * LANES, ahead);
                vu32 ranks = magnitude_ranks(v_load(from + at + i * LANES));
                part = i == 0 ? ranks : v_min_halves(part, ranks);
            }
            least = v_min_halves(least, part);
        }
        for (; at < length; at += LANES) {
            v_prefetch(from + at, ahead);
            vf32 rest = v_load_partial(from + at, min_i64(length - at, LANES));
            least = v_min_halves(least, magnitude_ranks(rest));
        }
    }
    vu32 ranks = v_min_halves(least, least >> 16);
    return ((int)v_reduce(v_from_i32((vi32)ranks), v_min) + 1) >> 8;
}
#endif

extern const GemmTypeKernels PER_ISA(gemm_type_kernels)[DT_COUNT];

const GemmKernels PER_ISA(gemm_kernels) = {
    .panel_width = PANEL_WIDTH,
    .multiply = multiply,
#if defined(SIMD_DOTS_PAIRS)
    .multiply_pairs = multiply_pairs,
    .multiply_tiny_pairs = multiply_tiny_pairs,
    .least_exponent = least_exponent,
#endif
    .finish = finish,
    .by_dtype = PER_ISA(gemm_type_kernels),
};
