/* Elementwise kernels whose vector and float64 forms share one formula:
 *
 *     DEFINE_FORMULA(ramp, 1, 0, vector, Element half = a * NUMBER(0.5); WHERE(a > 0, half, a));
 *
 * The arguments are DEFINE_MAP's, the kind of the vector form, and statements of which the last is
 * the result. Conditions combine with & and |. */
#pragma once

#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/log.h"
#include "engines/map/define.h"

#define DEFINE_FORMULA(name, inputs, cost, kind, ...)                       \
    DEFINE_MAP(name, inputs, cost, (kind, __extension__({ __VA_ARGS__; })), \
               (f64, __extension__({ __VA_ARGS__; })))

#define BY_FORM(vector, scalar) _Generic((Element){0}, vf32: (vector), default: (scalar))

/* A function that simd has as v_<name>, and libm or this file as <name>. */
#define CALL(name, ...) BY_FORM(v_##name, name)(__VA_ARGS__)

#define NUMBER(x) BY_FORM(v_splat((float)(x)), (double)(x))
#define WHERE(condition, yes, no) BY_FORM(v_select, select_f64)(condition, yes, no)
#define ABS(x) BY_FORM(v_abs, fabs)(x)

/* log(1 + e^x) and its mirror image, without overflow. */
#define SOFTPLUS(x) (CALL(at_least, x, 0) + CALL(log1p, CALL(exp, -ABS(x))))
#define LOG_SIGMOID(x) (CALL(at_most, x, 0) - CALL(log1p, CALL(exp, -ABS(x))))

static inline double select_f64(bool condition, double yes, double no) {
    return condition ? yes : no;
}

static inline double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* This and at_least keep a NaN. */
static inline double at_most(double x, double limit) {
    return x > limit ? limit : x;
}

static inline double at_least(double x, double limit) {
    return x < limit ? limit : x;
}
