/* The template of a microkernel: a tile of the result stays in registers while a's rows, in the
 * first-level cache, meet a panel of b that streams from the second. */
#pragma once

#include "engines/gemm/kernels.h"
#include "engines/gemm/lookahead.h"

static ALWAYS_INLINE void store_result_as(DType type, const GemmResult *result, int64_t row,
                                          int64_t column, vf32 sum, int64_t count) {
    char *to = (char *)result->to + (row * result->to_row + column) * float_size(type);
    sum *= result->alpha;
    if (result->addend != NULL) {
        const float *from = result->addend + row * result->addend_row + column;
        vf32 addend = count >= LANES ? v_load(from) : v_load_partial(from, count);
        sum = v_fma(addend, v_splat(result->beta), sum);
    }
    if (count >= LANES) {
        v_store_as(type, to, sum);
    } else {
        v_store_partial_as(type, to, sum, count);
    }
}

static ALWAYS_INLINE void store_result(const GemmResult *result, int64_t row, int64_t column,
                                       vf32 sum, int64_t count) {
    store_result_as(DT_F32, result, row, column, sum, count);
}

static ALWAYS_INLINE void store_rows(DType type, bool scales, bool adds, GemmResult result,
                                     vf32 sums[TILE_ROWS][TILE_VECTORS]) {
    char *to = (char *)result.to;
    const float *addend = result.addend;
    UNROLLED for (int64_t row = 0; row < TILE_ROWS; row++) {
        UNROLLED for (int64_t part = 0; part < TILE_VECTORS; part++) {
            vf32 sum = scales ? sums[row][part] * result.alpha : sums[row][part];
            if (adds) {
                sum = v_fma(v_load(addend + part * LANES), v_splat(result.beta), sum);
            }
            v_store_as(type, to + part * LANES * float_size(type), sum);
        }
        to += result.to_row * float_size(type);
        addend += adds ? result.addend_row : 0;
    }
}

static ALWAYS_INLINE void store_tile(DType type, GemmResult result,
                                     vf32 sums[TILE_ROWS][TILE_VECTORS]) {
    if (result.addend == NULL) {
        store_rows(type, true, false, result, sums);
    } else if (result.alpha == 1) {
        store_rows(type, false, true, result, sums);
    } else {
        store_rows(type, true, true, result, sums);
    }
}

static ALWAYS_INLINE void fetch_result(int64_t size, int rows, int64_t columns,
                                       const GemmResult *result) {
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        prefetch_run_to_write((char *)result->to + row * result->to_row * size, columns * size);
    }
    if (result->addend != NULL && result->addend != result->to && result->addend_row != 0) {
        UNROLLED for (int64_t row = 0; row < rows; row++) {
            UNROLLED for (int64_t at = 0; at < columns * 4; at += LINE_BYTES) {
                v_prefetch(result->addend + row * result->addend_row, at);
            }
        }
    }
}

static ALWAYS_INLINE vf32 splat_from(const float *from) {
    float value;
    memcpy(&value, from, sizeof value);
    return v_splat(value);
}

/* One tile of the first `columns`. The loop over depth is left for the compiler to unroll: if the
 * source has several steps, GCC spills sums. */
static ALWAYS_INLINE void multiply_tile(vf32 add_product(vf32, vf32, vf32), int rows, int vectors,
                                        int64_t columns, int64_t depth, Strip a, const float *b,
                                        const GemmResult *given, Trickle *trickle) {
    vf32 sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t part = 0; part < vectors; part++) {
            sums[row][part] = (vf32){0};
        }
    }
    if (gemm_result_size(given) == 2) {
        fetch_result(2, rows, (int64_t)vectors * LANES, given);
    } else {
        fetch_result(4, rows, (int64_t)vectors * LANES, given);
    }
    uintptr_t run = trickle->run;
    ROLLED for (int64_t runs = trickle->runs; runs > 0; runs--, run += (uintptr_t)trickle->stride) {
        const int64_t steps = runs > 1 ? trickle->steps : depth, pace = trickle->pace;
        uintptr_t fetched = run;
        depth -= steps;
#pragma GCC unroll 4
        for (int64_t left = steps; left > 0; left--, b += TILE_COLUMNS) {
            vf32 across[TILE_VECTORS];
            v_prefetch((const void *)fetched, 0);
            UNROLLED for (int64_t part = 0; part < vectors; part++) {
                across[part] = v_load(b + part * LANES);
            }
            UNROLLED for (int64_t row = 0; row < rows; row++) {
                vf32 down = splat_from(a.data + row * a.row);
                UNROLLED for (int64_t part = 0; part < vectors; part++) {
                    sums[row][part] = add_product(down, across[part], sums[row][part]);
                }
            }
            a.data += a.column;
            fetched += (uintptr_t)pace;
        }
    }
    trickle->run = run;
    trickle->left -= trickle->runs;
    if (rows == TILE_ROWS && vectors == TILE_VECTORS && columns >= TILE_COLUMNS) {
        if (given->half == DT_BF16) {
            store_tile(DT_BF16, *given, sums);
        } else if (given->half == DT_F16) {
            store_tile(DT_F16, *given, sums);
        } else {
            store_tile(DT_F32, *given, sums);
        }
        return;
    }
    float edge[TILE_ROWS * TILE_COLUMNS];
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t part = 0; part < vectors; part++) {
            v_store(edge + row * TILE_COLUMNS + part * LANES, sums[row][part]);
        }
    }
    const GemmResult own = *given;
    PER_ISA(gemm_finish)(rows, min_i64(columns, TILE_COLUMNS), edge, TILE_COLUMNS, &own);
}

/* What tiles fetch: all of the first, then the second, and then nothing. */
typedef struct Fetches {
    Trickle a, b, idle;
} Fetches;

/* Whole panels, or else the narrow last one. */
static ALWAYS_INLINE void multiply_across(vf32 add_product(vf32, vf32, vf32), int rows, int vectors,
                                          int64_t columns, int64_t depth, Strip a, const float *b,
                                          GemmResult result, Fetches *fetches) {
    do {
        Trickle *trickle = fetches->a.left > 0   ? &fetches->a
                           : fetches->b.left > 0 ? &fetches->b
                                                 : &fetches->idle;
        multiply_tile(add_product, rows, vectors, columns, depth, a, b, &result, trickle);
        b += depth * TILE_COLUMNS;
        result = gemm_result_from(&result, 0, TILE_COLUMNS);
        columns -= TILE_COLUMNS;
    } while (vectors == TILE_VECTORS && columns > 0);
}

typedef void Tile(int64_t columns, int64_t depth, const Strip *a, const float *b,
                  const GemmResult *result, Fetches *fetches);

#define DEFINE_TILE(step, rows, vectors)                                                         \
    static void tile_##step##_##rows##_##vectors(int64_t columns, int64_t depth, const Strip *a, \
                                                 const float *b, const GemmResult *result,       \
                                                 Fetches *fetches) {                             \
        multiply_across(step, rows, vectors, columns, depth, *a, b, *result, fetches);           \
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

/* The tiles fetch what the caller names, sharing evenly between a and b. If it names nothing of a,
 * they fetch the rows of the next tiles down. */
static inline void multiply_tiles(Tile *const tiles[TILE_ROWS][TILE_VECTORS], int64_t rows, Strip a,
                                  const Panels *b, const GemmResult *result) {
    const int64_t word = sizeof(float), whole = b->columns / TILE_COLUMNS * TILE_COLUMNS;
    const Upcoming *upcoming = b->upcoming != NULL ? b->upcoming : &(const Upcoming){0};
    const int64_t down = ceil_div(rows, TILE_ROWS), across = ceil_div(b->columns, TILE_COLUMNS);
    const int64_t for_a = upcoming->b.runs > 0 ? across / 2 : across;
    const bool follows_a = upcoming->a.runs == 0 && a.column == 1;
    const Lookahead below = {
        .runs = TILE_ROWS, .run_bytes = b->rows * word, .stride = a.row * word};
    Fetches fetches = {follows_a ? trickle_of(&below, for_a, b->rows)
                                 : trickle_of(&upcoming->a, down * for_a, b->rows),
                       trickle_of(&upcoming->b, down * (across - for_a), b->rows),
                       {.run = (uintptr_t)a.data, .runs = 1}};
    for (int64_t row = 0, height; row < rows; row += height, a.data += height * a.row) {
        /* Two tiles of middling height are quicker than a full one and a very low one. */
        int64_t left = rows - row;
        height = left <= TILE_ROWS ? left : left < TILE_ROWS + 4 ? (left + 1) / 2 : TILE_ROWS;
        GemmResult own = gemm_result_from(result, row, 0);
        if (follows_a && for_a > 0) {
            fetches.a.run = (uintptr_t)a.data + (uintptr_t)(height * below.stride);
            fetches.a.left = min_i64(TILE_ROWS, for_a * fetches.a.runs);
        }
        if (whole > 0) {
            tiles[height - 1][TILE_VECTORS - 1](whole, b->rows, &a, b->data, &own, &fetches);
        }
        if (whole < b->columns) {
            own = gemm_result_from(&own, 0, whole);
            tiles[height - 1][(b->columns - whole - 1) / LANES](
                b->columns - whole, b->rows, &a, b->data + whole * b->rows, &own, &fetches);
        }
    }
}

/* `step(a, b, sum)` gives the sum with the product of two vectors of words added. */
#define DEFINE_MULTIPLY(name, step)                                                        \
    EACH_TILE(DEFINE_TILE, step)                                                           \
    static void name(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {   \
        static Tile *const tiles[TILE_ROWS][TILE_VECTORS] = {EACH_TILE(TILE_ENTRY, step)}; \
        multiply_tiles(tiles, rows, a, b, result);                                         \
    }
