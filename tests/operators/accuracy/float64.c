/* Measures the float64 math kernels against libm's long double functions, on seeded inputs. */
#include "base/util.h"
#include "functions.h"

#include <float.h>
#include <math.h>

/* An odd count, so that each block ends in a partial vector. */
enum { BLOCK = 1601 };

/* Every pair of these, with each sign, is tried whatever the step. */
static const double edges[] = {0,   0x1p-1074,  DBL_MIN, 0.5,     1,        2,   3,
                               10,  26.6,       M_PI,    708.5,   709.7,    744, 1e3,
                               1e9, 0x1p51 + 1, 0x1p53,  DBL_MAX, INFINITY, NAN};

static double error_of(double got, long double exact) {
    if (isnan(got) || isnan(exact)) {
        return isnan(got) && isnan(exact) ? 0 : INFINITY;
    }
    if (!signbit(got) != !signbit(exact) || (exact == 0 && got != 0)) {
        return INFINITY;
    }
    if (isinf((double)exact)) {
        return isinf(got) ? 0 : INFINITY;
    }
    return (double)ldexpl(fabsl(got - exact), (int)(52 - max_i64(ilogbl(exact), -1022)));
}

static void measure(const Function *function, const double *x, const double *y, int count,
                    Worst *worst) {
    long double exact[BLOCK];
    double got[BLOCK];
    for (int i = 0; i < count; i++) {
        exact[i] = function->unary ? function->long_unary(x[i]) : function->long_binary(x[i], y[i]);
    }
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_usable(isa)) {
            continue;
        }
        function->kernels[isa]->by_dtype[DT_F64](count, got, (const void *[]){x, y});
        for (int i = 0; i < count; i++) {
            double error = error_of(got[i], exact[i]);
            if (error > worst[isa].error) {
                worst[isa] = (Worst){error, x[i], y[i]};
            }
        }
    }
}

static uint64_t draw_bits(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 32;
}

/* Of either sign, and below a power of two from 2^low to 2^high. */
static double draw(uint64_t *state, int low, int high) {
    double unit = (double)(int64_t)draw_bits(state) * 0x1p-63;
    return ldexp(unit, low + (int)(draw_bits(state) % (uint64_t)(high - low + 1)));
}

/* By turns: any size; near 1; up to the largest angles; and twice a usual one. */
static double argument(int turn, uint64_t *state) {
    return turn == 0   ? draw(state, -1074, 1024)
           : turn == 1 ? 1 + draw(state, -50, 0)
           : turn == 2 ? draw(state, -30, 32)
                       : draw(state, -1, 6);
}

/* By turns: any double; one of like size; one that keeps a power in range; and the same as a whole
 * number. */
static double partner(double x, int turn, uint64_t *state) {
    if (turn < 2) {
        return turn == 0 ? argument(0, state) : draw(state, 2, 2) * x;
    }
    double exponent = 1080 * draw(state, 0, 0) / log2(fabs(x));
    return turn == 2 ? exponent : rint(exponent);
}

void measure_float64(const Function *function, int64_t step, Worst worst[ISA_COUNT]) {
    double x[BLOCK], y[BLOCK];
    enum { SIGNED_EDGES = 2 * COUNT_OF(edges), PAIRS = SIGNED_EDGES * SIGNED_EDGES };
    _Static_assert(PAIRS - BLOCK <= 0, "the edges fit in a block");
    for (int i = 0; i < PAIRS; i++) {
        int row = i / SIGNED_EDGES, column = i % SIGNED_EDGES;
        x[i] = row % 2 ? -edges[row / 2] : edges[row / 2];
        y[i] = column % 2 ? -edges[column / 2] : edges[column / 2];
    }
    measure(function, x, y, PAIRS, worst);

    uint64_t state = 1;
    for (int64_t done = 0; done <= UINT32_MAX / step; done += BLOCK) {
        for (int i = 0; i < BLOCK; i++) {
            x[i] = argument(i % 5, &state);
            y[i] = function->binary ? partner(x[i], i % 4, &state) : 0;
        }
        measure(function, x, y, BLOCK, worst);
    }
}
