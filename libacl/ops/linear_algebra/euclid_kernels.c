#include "ops/linear_algebra/euclid_kernels.h"

#include "cpu/simd/math/f64/common.h"

/* A sum in float32 has at most this many terms. */
enum { MOST_TERMS = 64 };
enum { STRIP_VECTORS = EUCLID_STRIP / LANES, CHAINS = 8, MOST_VECTORS = 4 };

/* Between these, no term that matters has overflowed or lost digits. */
#define LEAST_SAFE 0x1p-80F
#define MOST_SAFE 0x1p80F

static ALWAYS_INLINE vi32 is_safe(vf32 size) {
    return (size >= LEAST_SAFE) & (size <= MOST_SAFE);
}

static ALWAYS_INLINE vf32 load(const LooseF32 *from, int64_t count) {
    return count >= LANES ? v_load(from) : v_load_partial(from, count);
}

static __attribute__((noinline)) vf32 wide_distances(const LooseF32 *point, const LooseF32 *columns,
                                                     int64_t stride, int64_t depth) {
    vf64 low = {0}, high = {0};
    for (int64_t row = 0; row < depth; row++) {
        vf32 others = v_load(columns + row * stride);
        vf64 first = v_low_to_f64(others) - (double)point[row];
        vf64 second = v_high_to_f64(others) - (double)point[row];
        low = v_fma_f64(first, first, low);
        high = v_fma_f64(second, second, high);
    }
    return v_from_f64(v_sqrt_f64(low), v_sqrt_f64(high));
}

static ALWAYS_INLINE void sum_squares(const LooseF32 *point, const LooseF32 *columns,
                                      int64_t stride, int64_t depth, vf32 *totals) {
    for (int64_t first = 0; first < depth; first += MOST_TERMS) {
        vf32 sums[STRIP_VECTORS] = {0};
        ROLLED for (int64_t row = first, end = min_i64(first + MOST_TERMS, depth); row < end;
                    row++, columns += stride) {
            UNROLLED for (int64_t i = 0; i < STRIP_VECTORS; i++) {
                vf32 gap = point[row] - v_load(columns + i * LANES);
                sums[i] = v_fma(gap, gap, sums[i]);
            }
        }
        UNROLLED for (int64_t i = 0; i < STRIP_VECTORS; i++) {
            totals[i] = first > 0 ? totals[i] + sums[i] : sums[i];
        }
    }
}

static void measure(const EuclidBlock *block, int64_t stride, LooseF32 *out) {
    const int64_t depth = block->depth, count = block->count;
    vf32 squares[STRIP_VECTORS] = {0};
    for (int64_t left = 0; left < count; left += EUCLID_STRIP) {
        for (int64_t row = 0; row < block->rows; row++) {
            const LooseF32 *point = block->points + row * depth;
            sum_squares(point, block->others + left, stride, depth, squares);
            for (int64_t i = 0, at = left; i < STRIP_VECTORS && at < count; i++, at += LANES) {
                vf32 lengths = v_sqrt(squares[i]);
                vi32 safe = is_safe(squares[i]);
                if (RARELY(!v_all(safe))) {
                    vf32 wide = wide_distances(point, block->others + at, stride, depth);
                    lengths = v_select(safe, lengths, wide);
                }
                if (at + LANES <= count) {
                    v_store(out + row * count + at, lengths);
                } else {
                    v_store_partial(out + row * count + at, lengths, count - at);
                }
            }
        }
    }
}

/* From one point to at most MOST_TERMS others. */
typedef struct Spokes {
    const LooseF32 *point, *others, *distances, *grads;
    int64_t count, depth;
} Spokes;

/* What each difference is multiplied by. False unless float32 is safe for all. */
static ALWAYS_INLINE bool find_factors(Spokes spokes, float *factors) {
    vi32 safe = v_splat_i32(-1);
    for (int64_t at = 0; at < spokes.count; at += LANES) {
        vf32 distance = load(spokes.distances + at, spokes.count - at);
        vf32 grad = load(spokes.grads + at, spokes.count - at);
        vf32 factor = v_select(distance == 0, v_splat(0), grad / distance);
        safe &= (distance == 0) | (is_safe(distance) & ((grad == 0) | is_safe(v_abs(factor))));
        v_store(factors + at, factor);
    }
    return v_all(safe);
}

static void add_wide(Spokes spokes, LooseF64 *out) {
    for (int64_t row = 0; row < spokes.count; row++) {
        const double distance = spokes.distances[row];
        const double factor = distance == 0 ? 0 : spokes.grads[row] / distance;
        for (int64_t at = 0; at < spokes.depth; at++) {
            out[at] += factor * ((double)spokes.point[at] - spokes.others[row * spokes.depth + at]);
        }
    }
}

/* For `vectors` vectors from `at` on, each of `count` elements. Neighbouring points go to different
 * chains of sums, so that the additions need not wait. */
static ALWAYS_INLINE void add_columns(Spokes spokes, const float *factors, int64_t at, int vectors,
                                      int64_t count, LooseF64 *out) {
    const int64_t depth = spokes.depth, together = CHAINS / vectors;
    const LooseF32 *other = spokes.others + at;
    vf32 x[MOST_VECTORS], sums[CHAINS] = {0};
    UNROLLED for (int64_t i = 0; i < vectors; i++) {
        x[i] = load(spokes.point + at + i * LANES, count);
    }
    int64_t row = 0;
    ROLLED for (; row + together <= spokes.count; row += together, other += together * depth) {
        UNROLLED for (int64_t i = 0; i < CHAINS; i++) {
            int64_t later = i / vectors, part = i % vectors;
            vf32 gap = x[part] - load(other + later * depth + part * LANES, count);
            sums[i] = v_fma(v_splat(factors[row + later]), gap, sums[i]);
        }
    }
    ROLLED for (; row < spokes.count; row++, other += depth) {
        UNROLLED for (int64_t i = 0; i < vectors; i++) {
            sums[i] = v_fma(v_splat(factors[row]), x[i] - load(other + i * LANES, count), sums[i]);
        }
    }
    UNROLLED for (int64_t i = vectors; i < CHAINS; i++) {
        sums[i % vectors] += sums[i];
    }
    UNROLLED for (int64_t i = 0; i < vectors; i++) {
        LooseF64 *low = out + at + i * LANES, *high = low + LANES_F64;
        store_vf64(low, load_vf64(low, count) + v_low_to_f64(sums[i]), count);
        if (count > LANES_F64) {
            const int64_t rest = count - LANES_F64;
            store_vf64(high, load_vf64(high, rest) + v_high_to_f64(sums[i]), rest);
        }
    }
}

static void differentiate(const EuclidBlock *block, const LooseF32 *distances,
                          const LooseF32 *grads, LooseF64 *out) {
    const int64_t depth = block->depth, count = block->count, step = (int64_t)MOST_VECTORS * LANES;
    memset(out, 0, (size_t)(block->rows * depth) * sizeof *out);
    for (int64_t first = 0; first < count; first += MOST_TERMS) {
        for (int64_t row = 0; row < block->rows; row++) {
            const Spokes spokes = {
                block->points + row * depth,        block->others + first * depth,
                distances + row * count + first,    grads + row * count + first,
                min_i64(MOST_TERMS, count - first), depth};
            float factors[MOST_TERMS];
            if (RARELY(!find_factors(spokes, factors))) {
                add_wide(spokes, out + row * depth);
                continue;
            }
            int64_t at = 0;
            for (; at + step <= depth; at += step) {
                add_columns(spokes, factors, at, MOST_VECTORS, LANES, out + row * depth);
            }
            for (; at < depth; at += LANES) {
                add_columns(spokes, factors, at, 1, min_i64(depth - at, LANES), out + row * depth);
            }
        }
    }
}

const EuclidKernels PER_ISA(euclid_kernels) = {measure, differentiate};
