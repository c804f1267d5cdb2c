/* Measures the float32 math kernels against libm's float64 functions, on every usable instruction
 * set, and fails if one is past its bound. A wrong NaN, or sign of zero, is an infinite error.
 *
 *     ./dev accuracy [--step N] [--float64] [NAME...]
 */
#include "base/half.h"
#include "base/util.h"
#include "engines/map/kernel.h"
#include "functions.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { BLOCK = 2048 };

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double silu(double x) {
    return x / (1 + exp(-x));
}

static double gelu(double x) {
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

static long double sigmoidl(long double x) {
    return 1 / (1 + expl(-x));
}

static long double silul(long double x) {
    return x / (1 + expl(-x));
}

static long double gelul(long double x) {
    return x / 2 * erfcl(-x * M_SQRT1_2l);
}

#if defined(__x86_64__)
#define EACH_ISA(f, name) \
    f(name, generic, ISA_GENERIC) f(name, avx2, ISA_AVX2) f(name, avx512, ISA_AVX512)
#elif defined(__aarch64__)
#define EACH_ISA(f, name) f(name, generic, ISA_GENERIC) f(name, neon, ISA_NEON)
#else
#define EACH_ISA(f, name) f(name, generic, ISA_GENERIC)
#endif

#define DECLARE_KERNEL(name, isa, index) extern const MapKernel map_##name##_##isa;
#define DECLARE(name, bound) EACH_ISA(DECLARE_KERNEL, name)
EACH_UNARY(DECLARE)
EACH_BINARY(DECLARE)

#define KERNEL(name, isa, index) [index] = &map_##name##_##isa,
#define UNARY(name, bound) {#name, bound, name, NULL, name##l, NULL, {EACH_ISA(KERNEL, name)}},
#define BINARY(name, bound) {#name, bound, NULL, name, NULL, name##l, {EACH_ISA(KERNEL, name)}},
static const Function functions[] = {EACH_UNARY(UNARY) EACH_BINARY(BINARY)};

/* Every pair of these, with each sign, is tried whatever the step. */
static const float edges[] = {0,     0x1p-149F,      0x1p-126F,       0.5F,     1,  2, 3,
                              88.7F, 0x1.FFFFFEp23F, 0x1.FFFFFEp127F, INFINITY, NAN};

/* The reciprocal of the spacing of floats at `exact`. */
static double per_ulp(double exact) {
    uint64_t bits;
    memcpy(&bits, &exact, sizeof bits);
    int64_t exponent = max_i64(min_i64((int64_t)(bits >> 52 & 0x7FF) - 1023, 127), -126);
    bits = (uint64_t)(1023 + 23 - exponent) << 52;
    memcpy(&exact, &bits, sizeof bits);
    return exact;
}

static double error_of(float got, double exact) {
    if (isnan(got) || isnan(exact)) {
        return isnan(got) && isnan(exact) ? 0 : INFINITY;
    }
    if (!signbit(got) != !signbit(exact) || (exact == 0 && got != 0)) {
        return INFINITY;
    }
    if (isinf(exact)) {
        return got == exact ? 0 : INFINITY;
    }
    /* An overflow counts as the number after the largest float. */
    double size = isinf(got) ? 0x1p128 : fabsf(got);
    return fabs(size - (fabs(exact) < 0x1p128 ? fabs(exact) : 0x1p128)) * per_ulp(exact);
}

static void measure(const Function *function, const float *x, const float *y, int count,
                    Worst *worst) {
    double exact[BLOCK];
    float got[BLOCK];
    for (int i = 0; i < count; i++) {
        exact[i] = function->unary ? function->unary(x[i]) : function->binary(x[i], y[i]);
    }
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_usable(isa)) {
            continue;
        }
        function->kernels[isa]->by_dtype[DT_F32](count, got, (const void *[]){x, y});
        for (int i = 0; i < count; i++) {
            double error = error_of(got[i], exact[i]);
            if (error > worst[isa].error) {
                worst[isa] = (Worst){error, x[i], y[i]};
            }
        }
    }
}

/* A second argument for `x`, by turns: any float; one of like size; one that keeps a power in
 * range; and the same as a whole number. */
static float partner(float x, int turn, uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    uint32_t bits = *state >> 32;
    float unit = (float)(int32_t)bits * 0x1p-31F;
    if (turn < 2) {
        return turn == 0 ? float_from_bits(bits) : 4 * unit * x;
    }
    float exponent = 155 * unit / log2f(fabsf(x));
    return turn == 2 ? exponent : rintf(exponent);
}

static void measure_float32(const Function *function, int64_t step, Worst worst[ISA_COUNT]) {
    float x[BLOCK], y[BLOCK];
    const int signed_edges = 2 * COUNT_OF(edges);
    for (int i = 0; i < signed_edges * signed_edges; i++) {
        int row = i / signed_edges, column = i % signed_edges;
        x[i] = row % 2 ? -edges[row / 2] : edges[row / 2];
        y[i] = column % 2 ? -edges[column / 2] : edges[column / 2];
    }
    measure(function, x, y, signed_edges * signed_edges, worst);

    uint64_t state = 1;
    for (int64_t bits = 0; bits <= UINT32_MAX;) {
        int count = 0;
        for (; count < BLOCK && bits <= UINT32_MAX; count++, bits += step) {
            x[count] = float_from_bits((uint32_t)bits);
            y[count] = function->binary ? partner(x[count], count % 4, &state) : 0;
        }
        measure(function, x, y, count, worst);
    }
}

static bool is_within_bound(const Function *function, const Worst worst[ISA_COUNT]) {
    bool within = true;
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_usable(isa)) {
            continue;
        }
        bool passes = worst[isa].error <= function->bound;
        printf("%-8s %-8s %.3f ULP, %s %g, at %.17g", function->name, isa_name(isa),
               worst[isa].error, passes ? "within" : "PAST", function->bound, worst[isa].x);
        if (function->binary) {
            printf(", %.17g", worst[isa].y);
        }
        putchar('\n');
        within &= passes;
    }
    fflush(stdout);
    return within;
}

static int refuse(const char *argument) {
    fprintf(stderr, "accuracy: cannot use '%s'\nusage: accuracy [--step N] [--float64] [NAME...]\n",
            argument);
    fprintf(stderr, "Tries every Nth float32; N is from 1 (the default) to 2^32. The names are:");
    for (int i = 0; i < (int)COUNT_OF(functions); i++) {
        fprintf(stderr, " %s", functions[i].name);
    }
    fputc('\n', stderr);
    return 2;
}

int main(int argc, char **argv) {
    const int count = COUNT_OF(functions);
    int64_t step = 1;
    uint64_t chosen = 0;
    bool is_wide = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--step") == 0 && i + 1 < argc) {
            char *end;
            step = strtoll(argv[++i], &end, 10);
            if (*end != '\0' || step < 1 || step > (int64_t)1 << 32) {
                return refuse(argv[i]);
            }
            continue;
        }
        if (strcmp(argv[i], "--float64") == 0) {
            is_wide = true;
            continue;
        }
        int index = 0;
        while (index < count && strcasecmp(argv[i], functions[index].name) != 0) {
            index++;
        }
        if (index == count) {
            return refuse(argv[i]);
        }
        chosen |= (uint64_t)1 << index;
    }
    bool within = true;
    for (int i = 0; i < count; i++) {
        if (chosen == 0 || chosen >> i & 1) {
            Worst worst[ISA_COUNT] = {0};
            (is_wide ? measure_float64 : measure_float32)(&functions[i], step, worst);
            within &= is_within_bound(&functions[i], worst);
        }
    }
    return within ? 0 : 1;
}
