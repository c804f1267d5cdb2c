/* The updates that optimisers make. */
#include "engines/map/define.h"
#include "ops/optimizer/unscale.h"

DEFINE_MAP(addcmul, 4, 0, (vector_by_number, v_fma((d * b), c, a)), (f64, fma_f64((d * b), c, a)),
           (ints, a + (d * b * c)), (complexes, a + complex_mul(complex_mul(d, b), c)));

DEFINE_MAP(addcdiv, 4, 0, (vector_by_number, a + (d * b / c)), (f64, a + (d * b / c)),
           (complexes, a + complex_div(complex_mul(d, b), c)));

DEFINE_MAP(weighted_sum, 4, 0, (vector, v_fma(a, b, (c * d))), (f64, fma_f64(a, b, (c * d))));

/* Adam's mean square from the gradient c, and its parameter from both moments. */
DEFINE_MAP(adam_square, 4, 0, (vector, v_fma(a, b, (d * c * c))),
           (f64, fma_f64(a, b, (d * c * c))));
DEFINE_MAP(adam_update, 6, 2, (vector, (a * b) - (e * c / (v_sqrt(d) + f))),
           (f64, (a * b) - (e * c / (__builtin_sqrt(d) + f))));

/* Each starts from the nearer end, so that the weights 0 and 1 give the ends exactly. */

static inline vf32 v_lerp(vf32 start, vf32 end, vf32 weight) {
    vi32 near_start = v_abs(weight) < 0.5F;
    return v_fma(v_select(near_start, weight, weight - 1), end - start,
                 v_select(near_start, start, end));
}

static inline double lerp_f64(double start, double end, double weight) {
    bool near_start = __builtin_fabs(weight) < 0.5;
    return fma_f64(near_start ? weight : weight - 1, end - start, near_start ? start : end);
}

static inline Complex128 lerp_c128(Complex128 start, Complex128 end, Complex128 weight) {
    double real = __real__ weight, imaginary = __imag__ weight;
    bool near_start = (real * real) + (imaginary * imaginary) < 0.25;
    return (near_start ? start : end) + complex_mul(near_start ? weight : weight - 1, end - start);
}

DEFINE_MAP(lerp, 3, 0, (vector_by_number, v_lerp(a, b, c)), (f64, lerp_f64(a, b, c)),
           (c128, lerp_c128(a, b, c)));

static ALWAYS_INLINE bool unscale_as(DType dtype, int64_t count, char *data, float factor) {
    const int64_t size = float_size(dtype);
    vi32 finite = v_splat_i32(-1);
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        v_prefetch(data, at * size + PREFETCH_BYTES);
        vf32 x = v_load_as(dtype, data + at * size);
        finite &= v_abs(x) < __builtin_inff();
        v_store_as(dtype, data + at * size, x * factor);
    }
    if (at < count) {
        vf32 x = v_load_partial_as(dtype, data + at * size, count - at);
        finite &= v_abs(x) < __builtin_inff();
        v_store_partial_as(dtype, data + at * size, x * factor, count - at);
    }
    return v_all(finite);
}

static bool unscale_f16(int64_t count, void *data, float factor) {
    return unscale_as(DT_F16, count, data, factor);
}

static bool unscale_bf16(int64_t count, void *data, float factor) {
    return unscale_as(DT_BF16, count, data, factor);
}

static bool unscale_f32(int64_t count, void *data, float factor) {
    return unscale_as(DT_F32, count, data, factor);
}

static bool unscale_f64(int64_t count, void *data, float factor) {
    typedef double UNALIGNED Element;
    Element *values = data;
    int64_t finite = 0;
    for (int64_t at = 0; at < count; at++) {
        finite += __builtin_fabs(values[at]) < __builtin_inf();
        values[at] *= factor;
    }
    return finite == count;
}

const UnscaleKernels PER_ISA(unscale_kernels) = {{[DT_F16] = unscale_f16,
                                                  [DT_BF16] = unscale_bf16,
                                                  [DT_F32] = unscale_f32,
                                                  [DT_F64] = unscale_f64}};
