/* The loops of reduction kernels that compute in float32 vectors. */
#pragma once

#include "base/util.h"
#include "cpu/simd/simd.h"
#include "engines/reduce/kernel.h"

/* An accumulator takes a run of terms and is then folded into another, so that rounding errors
 * grow with the number of levels and not with the number of terms. */
enum { FOLD_RUN = 16, FOLD_VECTORS = 4, FOLD_STEP = FOLD_VECTORS * LANES };

/* Always a constant, so that the calls are inlined. */
typedef struct VectorFold {
    DType dtype;
    float identity;
    vf32 (*term)(vf32 x, vf32 parameter);
    vf32 (*combine)(vf32 a, vf32 b);
} VectorFold;

static ALWAYS_INLINE vf32 load_term(VectorFold fold, const char *row, int64_t at, vf32 parameter) {
    return fold.term(v_load_as(fold.dtype, row + at * float_size(fold.dtype)), parameter);
}

/* A row of at least LANES elements, folded down to one vector. */
static ALWAYS_INLINE vf32 fold_row(VectorFold fold, const char *row, int64_t count,
                                   vf32 parameter) {
    const int64_t size = float_size(fold.dtype);
    const vf32 identity = v_splat(fold.identity);
    vf32 earlier = identity, total = identity;
    int64_t at = 0;
    while (at + FOLD_STEP <= count) {
        vf32 parts[FOLD_VECTORS] = {identity, identity, identity, identity};
        int64_t last = min_i64(count, at + (int64_t)FOLD_RUN * FOLD_STEP) - FOLD_STEP;
        ROLLED for (; at <= last; at += FOLD_STEP) {
            UNROLLED for (int64_t line = 0; line < FOLD_STEP * size; line += CACHE_LINE_BYTES) {
                v_prefetch(row, at * size + line + 2L * PREFETCH_BYTES);
            }
            UNROLLED for (int64_t i = 0; i < FOLD_VECTORS; i++) {
                parts[i] = fold.combine(parts[i], load_term(fold, row, at + i * LANES, parameter));
            }
        }
        total = fold.combine(total, fold.combine(fold.combine(parts[0], parts[1]),
                                                 fold.combine(parts[2], parts[3])));
        if (at % ((int64_t)FOLD_RUN * FOLD_RUN * FOLD_STEP) == 0) {
            earlier = fold.combine(earlier, total);
            total = identity;
        }
    }
    ROLLED for (; at + LANES <= count; at += LANES) {
        total = fold.combine(total, load_term(fold, row, at, parameter));
    }
    if (at < count) {
        vi32 is_new = v_lane_numbers() >= (int32_t)(LANES - (count - at));
        vf32 last = load_term(fold, row, count - LANES, parameter);
        total = fold.combine(total, v_select(is_new, last, identity));
    }
    return fold.combine(earlier, total);
}

#define LANE_ALTERNATE(i, first) (2 * (i) + (first))

/* Lane i of the result is the fold of the lanes of vectors[i]. */
static ALWAYS_INLINE vf32 fold_lanes(VectorFold fold, vf32 vectors[LANES]) {
    UNROLLED for (int64_t i = 0; i < LANES - 1; i++) {
        vf32 a = vectors[2 * i % LANES], b = vectors[(2 * i + 1) % LANES];
        vectors[i % LANES] =
            fold.combine(__builtin_shufflevector(a, b, EACH_LANE(LANE_ALTERNATE, 0)),
                         __builtin_shufflevector(a, b, EACH_LANE(LANE_ALTERNATE, 1)));
    }
    return vectors[LANES - 2];
}

static ALWAYS_INLINE void fold_each_row(VectorFold fold, ReduceTile tile, float *results) {
    const float *parameters = tile.parameters;
    const vf32 identity = v_splat(fold.identity);
    const vi32 is_inside = v_lane_numbers() < (int32_t)tile.columns;
    for (int64_t first = 0; first < tile.rows; first += LANES) {
        vf32 folded[LANES];
        ROLLED for (int64_t i = 0, at = first; i < LANES; i++, at++) {
            if (at >= tile.rows) {
                folded[i] = identity;
                continue;
            }
            const char *row = tile.data + at * tile.row_stride;
            vf32 parameter = v_splat(parameters[at]);
            if (tile.columns < LANES) {
                vf32 term = fold.term(v_load_partial_as(fold.dtype, row, tile.columns), parameter);
                folded[i] = v_select(is_inside, term, identity);
            } else {
                folded[i] = fold_row(fold, row, tile.columns, parameter);
            }
        }
        v_store(results + first, fold.combine(identity, fold_lanes(fold, folded)));
    }
}

/* Folds a few rows of `vectors` vectors into the results. Each vector has `lanes` elements. */
static ALWAYS_INLINE void fold_strip(VectorFold fold, ReduceTile run, int64_t at, int vectors,
                                     int64_t lanes, float *results) {
    const int64_t size = float_size(fold.dtype);
    vf32 parts[FOLD_VECTORS], parameters[FOLD_VECTORS];
    UNROLLED for (int64_t i = 0; i < vectors; i++) {
        parts[i] = v_splat(fold.identity);
        parameters[i] = v_load((const float *)run.parameters + at + i * LANES);
    }
    const char *row = run.data + at * size;
    ROLLED for (int64_t left = run.rows; left > 0; left--, row += run.row_stride) {
        UNROLLED for (int64_t i = 0; i < vectors; i++) {
            vf32 x = lanes == LANES ? v_load_as(fold.dtype, row + i * LANES * size)
                                    : v_load_partial_as(fold.dtype, row, lanes);
            parts[i] = fold.combine(parts[i], fold.term(x, parameters[i]));
        }
    }
    UNROLLED for (int64_t i = 0; i < vectors; i++) {
        float *result = results + at + i * LANES;
        v_store(result, fold.combine(v_load(result), parts[i]));
    }
}

static ALWAYS_INLINE void fold_each_column(VectorFold fold, ReduceTile tile, float *results) {
    ROLLED for (int64_t at = 0; at < tile.columns; at += LANES) {
        v_store(results + at, v_splat(fold.identity));
    }
    for (int64_t first = 0; first < tile.rows; first += FOLD_RUN) {
        ReduceTile run = tile;
        run.data += first * tile.row_stride;
        run.rows = min_i64(tile.rows - first, FOLD_RUN);
        int64_t at = 0;
        ROLLED for (; at + FOLD_STEP <= tile.columns; at += FOLD_STEP) {
            fold_strip(fold, run, at, FOLD_VECTORS, LANES, results);
        }
        ROLLED for (; at < tile.columns; at += LANES) {
            fold_strip(fold, run, at, 1, min_i64(tile.columns - at, LANES), results);
        }
    }
}
