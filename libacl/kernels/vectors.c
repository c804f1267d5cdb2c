#include "kernels/vectors.h"

#include "simd/simd.h"

#include <math.h>

enum { WIDTH = LANES / 2, CHAINS = 4, STRIP_VECTORS = DISTANCE_STRIP / WIDTH };

static ALWAYS_INLINE vf64 load(const Real *from, int64_t count) {
    return count == WIDTH ? v_load_f64(from) : (vf64)v_load_partial(from, 2 * count);
}

static ALWAYS_INLINE void store(Real *to, vf64 x, int64_t count) {
    if (count == WIDTH) {
        v_store_f64(to, x);
    } else {
        v_store_partial(to, (vf32)x, 2 * count);
    }
}

/* Runs the statements for each vector from `first` on: it has `count` elements, and starts `at`. */
#define EACH_VECTOR(first, length, ...)               \
    do {                                              \
        int64_t at = (first);                         \
        for (; at + WIDTH <= (length); at += WIDTH) { \
            const int64_t count = WIDTH;              \
            __VA_ARGS__;                              \
        }                                             \
        if (at < (length)) {                          \
            const int64_t count = (length) - at;      \
            __VA_ARGS__;                              \
        }                                             \
    } while (0)

static double dot(const Real *x, const Real *y, int64_t length) {
    vf64 sums[CHAINS] = {0};
    int64_t done = 0;
    while (length - done >= (int64_t)CHAINS * WIDTH) {
        UNROLLED for (int chain = 0; chain < CHAINS; chain++, done += WIDTH) {
            sums[chain] = v_fma_f64(v_load_f64(x + done), v_load_f64(y + done), sums[chain]);
        }
    }
    EACH_VECTOR(done, length,
                sums[0] = v_fma_f64(load(x + at, count), load(y + at, count), sums[0]));
    return v_reduce_sum_f64((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static void add_scaled(Real *y, double factor, const Real *x, int64_t length) {
    vf64 factors = v_splat_f64(factor);
    EACH_VECTOR(0, length,
                store(y + at, v_fma_f64(factors, load(x + at, count), load(y + at, count)), count));
}

static void rotate(Real *x, Real *y, double cosine, double sine, int64_t length) {
    vf64 cosines = v_splat_f64(cosine);
    EACH_VECTOR(0, length, {
        vf64 a = load(x + at, count), b = load(y + at, count);
        store(x + at, v_fma_f64(cosines, a, sine * b), count);
        store(y + at, v_fma_f64(cosines, b, -sine * a), count);
    });
}

static ALWAYS_INLINE vf64 magnitudes(vf64 x) {
    return (vf64)((vi64)x & INT64_MAX);
}

/* For a constant p of 1, 2 or infinity. */
static ALWAYS_INLINE void fold_strip(const Real *point, const Real *columns, int64_t stride,
                                     int64_t depth, double p, double *out) {
    vf64 folds[STRIP_VECTORS] = {0};
    for (int64_t row = 0; row < depth; row++, columns += stride) {
        UNROLLED for (int64_t i = 0; i < STRIP_VECTORS; i++) {
            vf64 gap = point[row] - v_load_f64(columns + i * WIDTH), size = magnitudes(gap);
            /* Magnitudes order as their bits do, with NaN last. */
            folds[i] = p == 2   ? v_fma_f64(gap, gap, folds[i])
                       : p == 1 ? folds[i] + size
                                : v_select_f64((vi64)size > (vi64)folds[i], size, folds[i]);
        }
    }
    UNROLLED for (int64_t i = 0; i < STRIP_VECTORS; i++) {
        v_store_f64(out + i * WIDTH, folds[i]);
    }
}

static void distances(const Real *point, const Real *columns, int64_t stride, int64_t depth,
                      double p, double out[DISTANCE_STRIP]) {
    if (p == 2) {
        fold_strip(point, columns, stride, depth, 2, out);
        for (int i = 0; i < DISTANCE_STRIP; i++) {
            out[i] = sqrt(out[i]);
        }
    } else if (p == 1) {
        fold_strip(point, columns, stride, depth, 1, out);
    } else if (isinf(p)) {
        fold_strip(point, columns, stride, depth, INFINITY, out);
    } else {
        for (int i = 0; i < DISTANCE_STRIP; i++) {
            double sum = 0;
            for (int64_t row = 0; row < depth; row++) {
                double size = fabs(point[row] - columns[row * stride + i]);
                sum += size > 0 ? pow(size, p) : size;
            }
            out[i] = p == 0 ? sum : pow(sum, 1 / p);
        }
    }
}

static ALWAYS_INLINE vf64 signs(vf64 x) {
    vi64 one = (vi64)v_splat_f64(1);
    return (vf64)((x > 0) & one) - (vf64)((x < 0) & one);
}

static void add_distance_gradient(Real *out, const Real *x, const Real *y, int64_t length, double p,
                                  double distance, double grad) {
    if (p == 0 || distance == 0) {
        return;
    }
    if (p == 1 || p == 2) {
        double factor = p == 2 ? grad / distance : grad;
        EACH_VECTOR(0, length, {
            vf64 gap = load(x + at, count) - load(y + at, count);
            store(out + at, load(out + at, count) + factor * (p == 2 ? gap : signs(gap)), count);
        });
        return;
    }
    if (isinf(p)) { /* the given distance is rounded, and may equal no gap */
        distance = 0;
        for (int64_t i = 0; i < length; i++) {
            double size = fabs(x[i] - y[i]);
            distance = size > distance ? size : distance;
        }
    }
    for (int64_t i = 0; i < length; i++) {
        double gap = x[i] - y[i];
        if (gap != 0) {
            double slope = isinf(p) ? fabs(gap) == distance : pow(fabs(gap) / distance, p - 1);
            out[i] += grad * copysign(slope, gap);
        }
    }
}

const VectorKernels PER_ISA(vector_kernels) = {dot, add_scaled, rotate, distances,
                                               add_distance_gradient};
