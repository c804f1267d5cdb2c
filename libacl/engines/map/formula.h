/* Elementwise kernels whose float32 and float64 forms share one formula:
 *
 *     DEFINE_FORMULA(ramp, 1, 0, vector, Element half = a * NUMBER(0.5); WHERE(a > 0, half, a));
 *
 * The arguments are DEFINE_MAP's, the kind of the vector form, and statements of which the last is
 * the result. Conditions combine with & and |. */
#pragma once

#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/f64/log.h"
#include "cpu/simd/math/log.h"
#include "engines/map/define_f64.h"

#define DEFINE_FORMULA(name, inputs, cost, kind, ...)                       \
    DEFINE_MAP(name, inputs, cost, (kind, __extension__({ __VA_ARGS__; })), \
               (vector_f64, __extension__({ __VA_ARGS__; })))

#define BY_FORM(narrow, wide) _Generic((Element){0}, vf32: (narrow), vf64: (wide))

/* A function that simd has as v_<name>, and as v_<name>_f64. */
#define CALL(name, ...) BY_FORM(v_##name, v_##name##_f64)(__VA_ARGS__)

#define NUMBER(x) BY_FORM(v_splat((float)(x)), v_splat_f64(x))
#define WHERE(condition, yes, no) CALL(select, condition, yes, no)
#define ABS(x) CALL(abs, x)

/* log(1 + e^x) and its mirror image, without overflow. */
#define SOFTPLUS(x) (CALL(at_least, x, 0) + CALL(log1p, CALL(exp, -ABS(x))))
#define LOG_SIGMOID(x) (CALL(at_most, x, 0) - CALL(log1p, CALL(exp, -ABS(x))))
