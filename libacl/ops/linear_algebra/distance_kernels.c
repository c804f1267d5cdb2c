#include "ops/linear_algebra/distance_kernels.h"

#include "cpu/simd/math/f64/log.h"

enum { STRIP_VECTORS = DISTANCE_STRIP / LANES_F64, CHAINS = 8, MOST_VECTORS = 4 };

/* Up to here, a whole power is a few products. */
static ALWAYS_INLINE bool is_small_power(double p) {
    return p >= 1 && p <= 64 && p == (int)p;
}

static ALWAYS_INLINE vf64 small_power(vf64 x, int p) {
    vf64 power = p & 1 ? x : v_splat_f64(1);
    while ((p >>= 1) != 0) {
        x *= x;
        power = p & 1 ? power * x : power;
    }
    return power;
}

/* For a constant p of 1, 2 or infinity. */
static ALWAYS_INLINE void fold_strip(const Real *point, const Real *columns, int64_t stride,
                                     int64_t depth, double p, double *out) {
    vf64 folds[STRIP_VECTORS] = {0};
    for (int64_t row = 0; row < depth; row++, columns += stride) {
        UNROLLED for (int64_t i = 0; i < STRIP_VECTORS; i++) {
            vf64 gap = point[row] - v_load_f64(columns + i * LANES_F64), size = v_abs_f64(gap);
            /* Magnitudes order as their bits do, with NaN last. */
            folds[i] = p == 2   ? v_fma_f64(gap, gap, folds[i])
                       : p == 1 ? folds[i] + size
                                : v_select_f64((vi64)size > (vi64)folds[i], size, folds[i]);
        }
    }
    UNROLLED for (int64_t i = 0; i < STRIP_VECTORS; i++) {
        v_store_f64(out + i * LANES_F64, folds[i]);
    }
}

/* x^p for any other p, with 0^0 as 0. */
static __attribute__((noinline)) vf64 other_power(vf64 x, double p) {
    return p == 0 ? SELECT_F64(x > 0.0, 1.0, x) : v_pow_f64(x, v_splat_f64(p));
}

static ALWAYS_INLINE vf64 any_power(vf64 x, double p) {
    return is_small_power(p) ? small_power(x, (int)p) : other_power(x, p);
}

static void distances(const Real *point, const Real *columns, int64_t stride, int64_t depth,
                      double p, double out[DISTANCE_STRIP]) {
    if (p == 2) {
        fold_strip(point, columns, stride, depth, 2, out);
        UNROLLED for (int i = 0; i < DISTANCE_STRIP; i += LANES_F64) {
            v_store_f64(out + i, v_sqrt_f64(v_load_f64(out + i)));
        }
    } else if (p == 1) {
        fold_strip(point, columns, stride, depth, 1, out);
    } else if (isinf(p)) {
        fold_strip(point, columns, stride, depth, INFINITY, out);
    } else {
        for (int i = 0; i < DISTANCE_STRIP; i += LANES_F64) {
            vf64 sums = {0};
            for (int64_t row = 0; row < depth; row++) {
                sums +=
                    any_power(v_abs_f64(point[row] - v_load_f64(columns + row * stride + i)), p);
            }
            v_store_f64(out + i, p == 0 ? sums : other_power(sums, 1 / p));
        }
    }
}

static ALWAYS_INLINE vf64 signs(vf64 x) {
    vi64 one = (vi64)v_splat_f64(1);
    return (vf64)((x > 0) & one) - (vf64)((x < 0) & one);
}

/* For a p of 1 or 2, and `vectors` vectors from `at` on, each of `count` elements. Neighbouring
 * points go to different chains of sums, so that the additions need not wait. */
static ALWAYS_INLINE void add_columns(const Spokes *spokes, const double *factors, int p,
                                      int64_t at, int vectors, int64_t count, Real *out) {
    const int64_t depth = spokes->depth, together = CHAINS / vectors;
    const Real *other = spokes->others + at;
    vf64 x[MOST_VECTORS], sums[CHAINS] = {0};
    UNROLLED for (int64_t i = 0; i < vectors; i++) {
        x[i] = load_vf64(spokes->point + at + i * LANES_F64, count);
    }
    for (int64_t row = 0; row < spokes->count; row += together, other += together * depth) {
        UNROLLED for (int64_t i = 0; i < CHAINS; i++) {
            int64_t later = i / vectors, part = i % vectors;
            if (row + later < spokes->count) {
                vf64 gap = x[part] - load_vf64(other + later * depth + part * LANES_F64, count);
                sums[i] = FMA_F64(factors[row + later], p == 2 ? gap : signs(gap), sums[i]);
            }
        }
    }
    UNROLLED for (int64_t i = vectors; i < CHAINS; i++) {
        sums[i % vectors] += sums[i];
    }
    UNROLLED for (int64_t i = 0; i < vectors; i++) {
        Real *to = out + at + i * LANES_F64;
        store_vf64(to, load_vf64(to, count) + sums[i], count);
    }
}

static ALWAYS_INLINE void add_linear(const Spokes *spokes, int p, Real *out) {
    double factors[DISTANCE_BATCH];
    for (int64_t i = 0; i < spokes->count; i++) {
        double distance = spokes->distances[i], grad = spokes->grads[i];
        double factor = p == 2 ? grad / distance : grad;
        factors[i] = distance == 0 ? 0 : factor;
    }
    const int64_t step = (int64_t)MOST_VECTORS * LANES_F64;
    int64_t at = 0;
    for (; at + step <= spokes->depth; at += step) {
        add_columns(spokes, factors, p, at, MOST_VECTORS, LANES_F64, out);
    }
    for (; at < spokes->depth; at += LANES_F64) {
        add_columns(spokes, factors, p, at, 1, min_i64(spokes->depth - at, LANES_F64), out);
    }
}

/* A given distance is rounded, and may equal no gap. */
static double largest_gap(const Real *x, const Real *y, int64_t depth) {
    double largest = 0;
    for (int64_t i = 0; i < depth; i++) {
        double size = fabs(x[i] - y[i]);
        largest = size > largest ? size : largest;
    }
    return largest;
}

static void add_curved(const Spokes *spokes, double p, int64_t row, Real *out) {
    const int64_t depth = spokes->depth;
    const Real *x = spokes->point, *y = spokes->others + row * depth;
    double distance = isinf(p) ? largest_gap(x, y, depth) : spokes->distances[row];
    for (int64_t at = 0; at < depth; at += LANES_F64) {
        vf64 gap = load_vf64(x + at, depth - at) - load_vf64(y + at, depth - at);
        vf64 size = v_abs_f64(gap);
        vf64 slope =
            isinf(p) ? SELECT_F64(size == distance, 1.0, 0.0) : any_power(size / distance, p - 1);
        vf64 term = (vf64)((vi64)(spokes->grads[row] * v_flip_sign_f64(slope, gap)) & (gap != 0));
        store_vf64(out + at, load_vf64(out + at, depth - at) + term, depth - at);
    }
}

static void add_gradients(const Spokes *spokes, double p, Real *out) {
    if (p == 2) {
        add_linear(spokes, 2, out);
    } else if (p == 1) {
        add_linear(spokes, 1, out);
    } else if (p != 0) {
        for (int64_t row = 0; row < spokes->count; row++) {
            if (spokes->distances[row] != 0) {
                add_curved(spokes, p, row, out);
            }
        }
    }
}

const DistanceKernels PER_ISA(distance_kernels) = {distances, add_gradients};
