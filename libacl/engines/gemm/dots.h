/* What the dot products of a few rows with contiguous columns share. Each takes one column from
 * each quarter of the block: memory serves four distant streams faster than one. Past the last
 * column, the last one is repeated. */
#pragma once

#include "base/util.h"
#include "cpu/simd/simd.h"

enum { DOT_COLUMNS = 4, DOT_AHEAD_BYTES = 1536 };

/* How far ahead to prefetch, in whole steps between columns of which `used` bytes are read. */
static inline int64_t dots_ahead(int64_t step, int64_t used) {
    return ceil_div(DOT_AHEAD_BYTES, max_i64(used, CACHE_LINE_BYTES)) * step;
}

/* to[j * apart] gains the sum of the lanes of sums[j]. */
static ALWAYS_INLINE void add_dot_sums(float *to, int64_t apart, const vf32 sums[DOT_COLUMNS]) {
    vu32 turned[DOT_COLUMNS] = {(vu32)sums[0], (vu32)sums[1], (vu32)sums[2], (vu32)sums[3]};
    v_transpose_quads(sizeof(float), turned);
    vf32 x = ((vf32)turned[0] + (vf32)turned[1]) + ((vf32)turned[2] + (vf32)turned[3]);
#if LANES > 8
    x += __builtin_shufflevector(x, x, EACH_LANE(LANE_XOR, 8));
#endif
#if LANES > 4
    x += __builtin_shufflevector(x, x, EACH_LANE(LANE_XOR, 4));
#endif
    UNROLLED for (int64_t j = 0; j < DOT_COLUMNS; j++) {
        to[j * apart] += x[j];
    }
}
