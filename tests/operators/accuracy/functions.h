/* The functions that are measured: X(kernel, bound in ULP), with libm's function of the same name
 * for a reference. docs/accuracy.md states the same bounds. */
#pragma once

#include "engines/map/kernel.h"

typedef struct Function {
    const char *name;
    double bound;
    double (*unary)(double);
    double (*binary)(double, double);
    long double (*long_unary)(long double); /* the references for float64 */
    long double (*long_binary)(long double, long double);
    const MapKernel *kernels[ISA_COUNT];
} Function;

typedef struct Worst {
    double error, x, y;
} Worst;

/* Raises each usable instruction set's `worst` to what it finds in 2^32 / step float64 inputs. */
void measure_float64(const Function *function, int64_t step, Worst worst[ISA_COUNT]);

// clang-format off
#define EACH_UNARY(X) \
    X(exp, 1.2) X(exp2, 1.2) X(expm1, 1.9) X(log, 1.1) X(log2, 2.3) X(log10, 2.2) X(log1p, 1.2) \
    X(erf, 1.5) X(erfc, 2.5) X(gelu, 4) X(sigmoid, 2.7) X(silu, 2.7) \
    X(sin, 1.7) X(cos, 1.7) X(tan, 3) X(asin, 2.6) X(acos, 1.4) X(atan, 1.9) \
    X(sinh, 2.7) X(cosh, 1.8) X(tanh, 2.8) X(asinh, 2.1) X(acosh, 2.3) X(atanh, 2.4)

#define EACH_BINARY(X) X(atan2, 2.5) X(pow, 1.4)
// clang-format on
