/* A few rows times contiguous columns, as in a linear layer that decodes a batch. Packing b would
 * transpose all of it for one brief use. So the tile is turned: a is the panel, and b's columns
 * stream by it, becoming float32 on the way. */
#include "engines/gemm/tile.h"

/* GROUP columns are summed, and then turned back in whole squares. */
enum { GROUP = TILE_ROWS * GEMM_ALIGNMENT / 2, RING = 4 * LANES };
_Static_assert(GROUP % LANES == 0, "a group is whole vectors");

typedef struct Columns {
    const char *first;
    int64_t step; /* in bytes */
    int64_t count, depth;
} Columns;

/* `words` has a row of RING for each column. */
static ALWAYS_INLINE void add_products(vf32 sums[TILE_ROWS][TILE_VECTORS], const float *panel,
                                       const float *words) {
    vf32 across[TILE_VECTORS];
    UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
        across[part] = v_load(panel + part * LANES);
    }
    UNROLLED for (int64_t i = 0; i < TILE_ROWS; i++) {
        vf32 down = v_splat(words[i * RING]);
        UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
            sums[i][part] = v_fma(across[part], down, sums[i][part]);
        }
    }
}

/* Past the last column, the last one is repeated. */
static ALWAYS_INLINE void sum_tile(DType type, const float *panel, Columns b, float *to) {
    const int64_t size = float_size(type), whole = b.depth / LANES * LANES;
    const int64_t ahead = 2 * b.step * TILE_ROWS;
    _Alignas(VECTOR_BYTES) float ring[TILE_ROWS * RING];
    const char *from[TILE_ROWS];
    vf32 sums[TILE_ROWS][TILE_VECTORS] = {0};
    UNROLLED for (int64_t i = 0; i < TILE_ROWS; i++) {
        from[i] = b.first + min_i64(i, b.count - 1) * b.step;
        if (whole > 0) {
            v_store(ring + i * RING, v_load_as(type, from[i]));
        }
    }
    for (int64_t at = 0; at < whole; at += LANES) {
        int64_t next = min_i64(at + LANES, whole - LANES);
        UNROLLED for (int64_t i = 0; i < TILE_ROWS; i++) {
            v_prefetch(from[i], ahead + at * size);
            v_store(ring + i * RING + ((at + LANES) & (RING - 1)),
                    v_load_as(type, from[i] + next * size));
        }
        ROLLED for (int64_t lane = 0; lane < LANES; lane++) {
            add_products(sums, panel + (at + lane) * TILE_COLUMNS, ring + (at & (RING - 1)) + lane);
        }
    }
    UNROLLED for (int64_t i = 0; i < TILE_ROWS; i++) {
        UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
            v_store(to + i * TILE_COLUMNS + part * LANES, sums[i][part]);
        }
    }
}

/* The depth that fills no vector. */
static void add_rest(DType type, const float *panel, Columns b, float *to) {
    const int64_t whole = b.depth / LANES * LANES;
    for (int64_t i = 0; i < b.count; i++, to += TILE_COLUMNS) {
        const char *from = b.first + i * b.step + whole * float_size(type);
        vf32 down = v_load_partial_as(type, from, b.depth - whole);
        for (int64_t at = whole; at < b.depth; at++) {
            for (int64_t row = 0; row < TILE_COLUMNS; row += LANES) {
                v_store(to + row, v_fma(v_load(panel + at * TILE_COLUMNS + row),
                                        v_splat(down[at - whole]), v_load(to + row)));
            }
        }
    }
}

typedef void TurnedTile(const float *panel, const Columns *b, float *to);

#define DEFINE_FOR_TYPE(type)                                                  \
    static void tile_##type(const float *panel, const Columns *b, float *to) { \
        sum_tile(type, panel, *b, to);                                         \
    }
DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

void PER_ISA(gemm_multiply_turned)(const Panels *a, const Matrix *b, Rectangle block,
                                   const GemmResult *result) {
    static TurnedTile *const tiles[] = {
        [DT_F32] = tile_DT_F32, [DT_F16] = tile_DT_F16, [DT_BF16] = tile_DT_BF16};
    _Alignas(VECTOR_BYTES) float turned[GROUP * TILE_COLUMNS], sums[TILE_COLUMNS * GROUP];
    const int64_t step = b->column_stride * float_size(b->dtype);
    for (int64_t first = 0; first < block.columns; first += GROUP) {
        Columns group = {matrix_at(b, block.row, block.column + first), step,
                         min_i64(GROUP, block.columns - first), block.rows};
        for (int64_t i = 0; i < group.count; i += TILE_ROWS) {
            Columns own = {group.first + i * step, step, group.count - i, group.depth};
            tiles[b->dtype](a->data, &own, turned + i * TILE_COLUMNS);
        }
        if (group.depth % LANES != 0) {
            add_rest(b->dtype, a->data, group, turned);
        }
        PER_ISA(gemm_convert)(&(Matrix){turned, DT_F32, 1, TILE_COLUMNS, NULL}, 0, 0,
                              &PANELS(sums, a->columns, group.count, GROUP));
        const GemmResult own = gemm_result_from(result, 0, first);
        for (int64_t row = 0; row < a->columns; row++) {
            for (int64_t at = 0; at < group.count; at += LANES) {
                store_result(&own, row, at, v_load(sums + row * GROUP + at), group.count - at);
            }
        }
    }
}
