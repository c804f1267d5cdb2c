#include "ops/optimizer/sgd_kernels.h"

#include "cpu/simd/simd.h"

static ALWAYS_INLINE vf32 load(DType dtype, const char *from, int64_t count) {
    return count == LANES ? v_load_as(dtype, from) : v_load_partial_as(dtype, from, count);
}

static ALWAYS_INLINE void store(DType dtype, char *to, vf32 x, int64_t count) {
    if (count == LANES) {
        v_store_as(dtype, to, x);
    } else {
        v_store_partial_as(dtype, to, x, count);
    }
}

static ALWAYS_INLINE void step_vector(DType dtype, SgdStep step, int64_t count, char *params,
                                      const char *grads, char *velocities) {
    vf32 x = load(dtype, params, count), slope = load(dtype, grads, count) * step.sign;
    if (step.weight_decay != 0) {
        slope += x * step.weight_decay;
    }
    vf32 momentum = v_splat(step.momentum);
    vf32 velocity =
        step.is_first ? slope : v_fma(load(dtype, velocities, count), momentum, slope * step.share);
    vf32 direction = step.nesterov ? v_fma(velocity, momentum, slope) : velocity;
    store(dtype, velocities, velocity, count);
    store(dtype, params, v_fma(direction, v_splat(-step.lr), x), count);
}

static ALWAYS_INLINE void step_as(DType dtype, SgdStep step, int64_t count, char *params,
                                  const char *grads, char *velocities) {
    int64_t at = 0;
    for (; count >= LANES; count -= LANES, at += LANES * float_size(dtype)) {
        v_prefetch(params, at + PREFETCH_BYTES);
        v_prefetch(grads, at + PREFETCH_BYTES);
        v_prefetch(velocities, at + PREFETCH_BYTES);
        step_vector(dtype, step, LANES, params + at, grads + at, velocities + at);
    }
    if (count > 0) {
        step_vector(dtype, step, count, params + at, grads + at, velocities + at);
    }
}

static void take_step(const SgdStep *step, int64_t count, char *params, const char *grads,
                      char *velocities) {
    if (step->dtype == DT_F32) {
        step_as(DT_F32, *step, count, params, grads, velocities);
    } else if (step->dtype == DT_F16) {
        step_as(DT_F16, *step, count, params, grads, velocities);
    } else {
        step_as(DT_BF16, *step, count, params, grads, velocities);
    }
}

const SgdKernels PER_ISA(sgd_kernels) = {take_step};
