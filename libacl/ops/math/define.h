/* Kernels for functions that simd/math has as v_<name> and v_<name>_f64, and libm as c<name>. */
#pragma once

#include "engines/map/define_f64.h"

#include <complex.h>

/* `kind` is vector_halves where halves are common enough to be worth code of their own. */
#define DEFINE_REAL_FUNCTION(name, cost, kind) \
    DEFINE_MAP(name, 1, cost, (kind, v_##name(a)), (vector_f64, v_##name##_f64(a)))

#define DEFINE_COMPLEX_FUNCTION(name, cost, kind)                                   \
    DEFINE_MAP(name, 1, cost, (kind, v_##name(a)), (vector_f64, v_##name##_f64(a)), \
               (c128, c##name(a)))
