/* Kernels for functions that simd/math has as v_<name>, and libm as <name> and c<name>. */
#pragma once

#include "engines/map/define.h"

#include <complex.h>
#include <math.h>

/* `kind` is vector_halves where halves are common enough to be worth code of their own. */
#define DEFINE_REAL_FUNCTION(name, cost, kind) \
    DEFINE_MAP(name, 1, cost, (kind, v_##name(a)), (f64, name(a)))

#define DEFINE_COMPLEX_FUNCTION(name, cost, kind) \
    DEFINE_MAP(name, 1, cost, (kind, v_##name(a)), (f64, name(a)), (c128, c##name(a)))
