#include "ops/sparse_attention/kernels.h"

#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/log.h"

#define EACH_VECTOR(at, count) for (int64_t at = 0; (at) < (count); (at) += LANES)

/* Lanes past the row's end are zero. */
static ALWAYS_INLINE vf32 load_as(DType type, const void *row, int64_t at, int64_t count) {
    const char *from = (const char *)row + at * float_size(type);
    return count - at >= LANES ? v_load_as(type, from) : v_load_partial_as(type, from, count - at);
}

static ALWAYS_INLINE vf32 load(const void *row, int64_t at, int64_t count) {
    return load_as(DT_F32, row, at, count);
}

static ALWAYS_INLINE void store(void *row, int64_t at, int64_t count, vf32 x) {
    char *to = (char *)row + at * (int64_t)sizeof(float);
    if (count - at >= LANES) {
        v_store_as(DT_F32, to, x);
    } else {
        v_store_partial_as(DT_F32, to, x, count - at);
    }
}

static ALWAYS_INLINE vf32 padded_with(vf32 x, int64_t at, int64_t count, float padding) {
    return count - at >= LANES
               ? x
               : v_select(v_lane_numbers() < (int32_t)(count - at), x, v_splat(padding));
}

static ALWAYS_INLINE vf32 rectified(vf32 x) {
    return v_max(v_splat(0), x);
}

static float largest(int64_t count, const void *x, float least) {
    vf32 most = v_splat(least);
    EACH_VECTOR(at, count) {
        most = v_max(most, padded_with(load(x, at, count), at, count, least));
    }
    return v_reduce_max(most);
}

static float exponentiate(int64_t count, void *x, float shift, float factor) {
    vf32 sum = {0};
    EACH_VECTOR(at, count) {
        vf32 power = v_exp(padded_with(load(x, at, count) - shift, at, count, 0)) * factor;
        store(x, at, count, power);
        sum += padded_with(power, at, count, 0);
    }
    return v_reduce_sum(sum);
}

static void scale(int64_t count, void *x, float factor) {
    EACH_VECTOR(at, count) {
        store(x, at, count, load(x, at, count) * factor);
    }
}

static void scale_rounded(int64_t count, void *x, float factor, DType dtype) {
    EACH_VECTOR(at, count) {
        char narrow[VECTOR_BYTES];
        v_store_as(dtype, narrow, load(x, at, count) * factor);
        store(x, at, count, v_load_as(dtype, narrow));
    }
}

static void add_scaled(int64_t count, void *to, const void *x, float factor) {
    EACH_VECTOR(at, count) {
        store(to, at, count, v_fma(load(x, at, count), v_splat(factor), load(to, at, count)));
    }
}

static void add_rectified(int64_t count, void *to, const void *x, float weight) {
    EACH_VECTOR(at, count) {
        store(to, at, count,
              v_fma(rectified(load(x, at, count)), v_splat(weight), load(to, at, count)));
    }
}

static float differentiate_rectified(int64_t count, void *x, const void *grads, float weight) {
    vf32 sum = {0};
    EACH_VECTOR(at, count) {
        vf32 own = load(x, at, count), grad = load(grads, at, count);
        sum = v_fma(rectified(own), grad, sum);
        store(x, at, count, v_select(own <= 0, v_splat(0), grad * weight));
    }
    return v_reduce_sum(sum);
}

static void differentiate_softmax(int64_t count, void *grads, const void *probabilities, float mean,
                                  float factor) {
    EACH_VECTOR(at, count) {
        store(grads, at, count,
              (load(grads, at, count) - mean) * load(probabilities, at, count) * factor);
    }
}

static float divergence(int64_t count, const void *p, const void *q) {
    const vf32 least = v_splat(1e-8F);
    vf32 sum = {0};
    EACH_VECTOR(at, count) {
        vf32 own = load(p, at, count);
        sum = v_fma(own, v_log(v_max(least, own) / v_max(least, load(q, at, count))), sum);
    }
    return v_reduce_sum(sum);
}

static float dot(int64_t count, DType dtype, const void *a, const void *b) {
    vf32 sum = {0};
    EACH_VECTOR(at, count) {
        sum = v_fma(load_as(dtype, a, at, count), load_as(dtype, b, at, count), sum);
    }
    return v_reduce_sum(sum);
}

const SparseKernels PER_ISA(sparse_attention_kernels) = {largest,
                                                         exponentiate,
                                                         scale,
                                                         scale_rounded,
                                                         add_scaled,
                                                         add_rectified,
                                                         differentiate_rectified,
                                                         differentiate_softmax,
                                                         divergence,
                                                         dot};
