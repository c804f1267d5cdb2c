/* Loads and stores for kernels whose last vector may be short. `left` is what remains of the run.
 */
#pragma once

#include "cpu/simd/simd.h"
#include "ops/quantization/runs.h"

static ALWAYS_INLINE vf32 load_reals(DType type, const void *run, int64_t at, int64_t left) {
    const char *from = (const char *)run + at * float_size(type);
    return left >= LANES ? v_load_as(type, from) : v_load_partial_as(type, from, left);
}

static ALWAYS_INLINE void store_reals(DType type, void *run, int64_t at, int64_t left, vf32 x) {
    char *to = (char *)run + at * float_size(type);
    if (left >= LANES) {
        v_store_as(type, to, x);
    } else {
        v_store_partial_as(type, to, x, left);
    }
}

static ALWAYS_INLINE vf32 load_term(Term term, int64_t at, int64_t left) {
    return term.each != NULL ? load_reals(DT_F32, term.each, at, left) : v_splat(term.all);
}

/* function(type, ...), where the type is a constant. */
#define WITH_REAL_TYPE(type, function, ...)             \
    ((type) == DT_F32   ? function(DT_F32, __VA_ARGS__) \
     : (type) == DT_F16 ? function(DT_F16, __VA_ARGS__) \
                        : function(DT_BF16, __VA_ARGS__))
