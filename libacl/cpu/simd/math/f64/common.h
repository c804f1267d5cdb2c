/* What the float64 vector math shares. A function has vector code for its usual arguments, and
 * leaves the other lanes to libm: so NaN, infinities and subnormal results are C's, and a lane's
 * result does not depend on the others. Without a fused multiply-add, libm gets every lane.
 * Errors are within the bounds of the float32 functions: see docs/accuracy.md. */
#pragma once

#include "cpu/simd/math/common.h"
#include "cpu/simd/math/f64/coefficients.h"

enum { LANES_F64 = LANES / 2 };

typedef uint64_t vu64 __attribute__((vector_size(VECTOR_BYTES)));

typedef struct {
    vf64 real, imaginary;
} vc128;

/* A sum with this rounds a double below 2^51 to an integer, which is then in the sum's low bits. */
#define ROUNDER_F64 0x1.8p52

/* These take vectors and scalars alike. */
#define AS_VF64(x) ((x) - (vf64){0})
#define FMA_F64(a, b, c) v_fma_f64(AS_VF64(a), AS_VF64(b), AS_VF64(c))
#define SELECT_F64(mask, yes, no) v_select_f64((mask), AS_VF64(yes), AS_VF64(no))

/* The value high + low, which has more digits than a double. */
typedef struct Extended {
    vf64 high, low;
} Extended;

/* These move as many as fit of the `count` elements that are left. */

static ALWAYS_INLINE vf64 load_vf64(const void *from, int64_t count) {
    return count >= LANES_F64 ? v_load_f64(from) : (vf64)v_load_partial(from, 2 * count);
}

static ALWAYS_INLINE void store_vf64(void *to, vf64 x, int64_t count) {
    if (count >= LANES_F64) {
        v_store_f64(to, x);
    } else {
        v_store_partial(to, (vf32)x, 2 * count);
    }
}

/* Exact, if `large` is zero or has no smaller an exponent. */
static ALWAYS_INLINE Extended v_ordered_sum(vf64 large, vf64 small) {
    vf64 sum = large + small;
    return (Extended){sum, (large - sum) + small};
}

static ALWAYS_INLINE Extended v_exact_product(vf64 a, vf64 b) {
    vf64 product = a * b;
    return (Extended){product, v_fma_f64(a, b, -product)};
}

static ALWAYS_INLINE vf64 v_abs_f64(vf64 x) {
    return (vf64)((vi64)x & INT64_MAX);
}

/* -x in the lanes where `sign` has its top bit. */
static ALWAYS_INLINE vf64 v_flip_sign_f64(vf64 x, vf64 sign) {
    return (vf64)((vi64)x ^ ((vi64)sign & INT64_MIN));
}

static ALWAYS_INLINE vf64 v_copysign_f64(vf64 magnitude, vf64 sign) {
    return v_flip_sign_f64(v_abs_f64(magnitude), sign);
}

static ALWAYS_INLINE vi64 v_is_nan_f64(vf64 x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

/* This and v_at_least_f64 keep a NaN. */
static ALWAYS_INLINE vf64 v_at_most_f64(vf64 x, double limit) {
    return SELECT_F64(x > limit, limit, x);
}

static ALWAYS_INLINE vf64 v_at_least_f64(vf64 x, double limit) {
    return SELECT_F64(x < limit, limit, x);
}

static ALWAYS_INLINE vf64 v_sqrt_f64(vf64 x) {
    vf64 root = x;
    for (int i = 0; i < LANES_F64; i++) {
        root[i] = __builtin_sqrt(x[i]);
    }
    return root;
}

#define POLYNOMIAL_F64(x, terms) v_horner_f64((x), (terms), COUNT_OF(terms))

/* The odd and the even terms are two chains, which halves the wait. */
static ALWAYS_INLINE vf64 v_horner_f64(vf64 x, const double *terms, int count) {
    vf64 square = x * x, sums[2];
    sums[(count - 1) % 2] = v_splat_f64(terms[count - 1]);
    sums[count % 2] = v_splat_f64(terms[count - 2]);
    UNROLLED for (int i = count - 3; i > 0; i--) {
        sums[i % 2] = FMA_F64(sums[i % 2], square, terms[i]);
    }
    return FMA_F64(v_fma_f64(sums[0], x, sums[1]), x, terms[0]);
}

/* x + x^3 P(x^2). */
#define ODD_POLYNOMIAL_F64(x, terms) \
    v_fma_f64((x) * (x) * (x), POLYNOMIAL_F64((x) * (x), terms), (x))

static __attribute__((noinline, unused)) vf64 v_by_libm(vi64 lanes, vf64 result,
                                                        double (*function)(double), vf64 x) {
    ROLLED for (int i = 0; i < LANES_F64; i++) {
        result[i] = lanes[i] ? function(x[i]) : result[i];
    }
    return result;
}

static __attribute__((noinline, unused)) vf64 v_by_libm_2(vi64 lanes, vf64 result,
                                                          double (*function)(double, double),
                                                          vf64 x, vf64 y) {
    ROLLED for (int i = 0; i < LANES_F64; i++) {
        result[i] = lanes[i] ? function(x[i], y[i]) : result[i];
    }
    return result;
}

/* `result`, but with `function` of the arguments in the unusual lanes. */
static ALWAYS_INLINE vf64 v_unless(vi64 unusual, vf64 result, double (*function)(double), vf64 x) {
    if (!SIMD_FUSED_FMA) {
        return v_by_libm(~(vi64){0}, x, function, x);
    }
    return RARELY(v_any((vi32)unusual)) ? v_by_libm(unusual, result, function, x) : result;
}

static ALWAYS_INLINE vf64 v_unless_2(vi64 unusual, vf64 result, double (*function)(double, double),
                                     vf64 x, vf64 y) {
    if (!SIMD_FUSED_FMA) {
        return v_by_libm_2(~(vi64){0}, x, function, x, y);
    }
    return RARELY(v_any((vi32)unusual)) ? v_by_libm_2(unusual, result, function, x, y) : result;
}
