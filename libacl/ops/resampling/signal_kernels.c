#include "ops/resampling/signal_kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"
#include "plan/unaligned.h"

enum { BLOCK = 256 };

/* For each result of a block, its earlier input and the share of the one after. */
typedef struct Taps {
    int32_t inputs[BLOCK];
    float shares[BLOCK];
} Taps;

/* Rounds as reach_of does, in bands.c. */
static void locate(SignalResize resize, int64_t first, int64_t count, Taps *taps) {
    const vf32 lanes = v_from_i32(v_lane_numbers());
    const vi32 last = v_splat_i32((int32_t)resize.in - 1);
    vf64 low = v_low_to_f64(lanes) + (double)first, high = v_high_to_f64(lanes) + (double)first;
    for (int64_t at = 0; at < count; at += LANES, low += LANES, high += LANES) {
        const double shift = resize.shift, spacing = resize.spacing;
        vf32 centre = resize.is_nearest ? (v_from_f64(low, high) + (float)shift) * (float)spacing
                                        : v_from_f64((low + shift) * spacing - shift,
                                                     (high + shift) * spacing - shift);
        centre = v_min(v_max(centre, v_splat(0)), v_splat((float)LONGEST_SIGNAL));
        vi32 input = v_to_i32(centre);
        v_store(taps->shares + at, centre - v_from_i32(input));
        v_store_i32(taps->inputs + at, v_select_i32(input < last, input, last));
    }
}

/* The results before `pairs` have two inputs, and the rest only the last. */
static void interpolate(const Taps *taps, int64_t pairs, int64_t count, const LooseF32 *from,
                        LooseF32 *to) {
    ROLLED for (int64_t i = 0; i < pairs; i++) {
        const LooseF32 *x = from + taps->inputs[i];
        to[i] = (1 - taps->shares[i]) * x[0] + taps->shares[i] * x[1];
    }
    ROLLED for (int64_t i = pairs; i < count; i++) {
        to[i] = from[taps->inputs[i]];
    }
}

static void spread(const Taps *taps, int64_t pairs, int64_t count, const LooseF32 *grad,
                   LooseF32 *to) {
    ROLLED for (int64_t i = 0; i < pairs; i++) {
        LooseF32 *sums = to + taps->inputs[i];
        const float term = grad[i], later = taps->shares[i];
        sums[0] += (1 - later) * term;
        __asm__("" : : : "memory"); /* a load of both would wait for two earlier stores */
        sums[1] += later * term;
    }
    ROLLED for (int64_t i = pairs; i < count; i++) {
        to[taps->inputs[i]] += grad[i];
    }
}

#define LANE_OF_PAIRS(i, part) (2 * (i) + (part))

static void add_pairs(int64_t count, const LooseF32 *from, LooseF32 *to) {
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        vf32 a = v_load(from + 2 * at), b = v_load(from + 2 * at + LANES);
        v_store(to + at, __builtin_shufflevector(a, b, EACH_LANE(LANE_OF_PAIRS, 0)) + 0.0F +
                             __builtin_shufflevector(a, b, EACH_LANE(LANE_OF_PAIRS, 1)));
    }
    ROLLED for (; at < count; at++) {
        to[at] = from[2 * at] + 0.0F + from[2 * at + 1];
    }
}

static void resize_signals(const SignalResize *resize, const void *from, void *to) {
    const int64_t in = resize->in, out = resize->out;
    /* Doubling is the commonest, and up to here its positions are exact. */
    if (resize->is_nearest && out == 2 * in && resize->spacing == 0.5 && out <= 1 << 23) {
        add_pairs(resize->rows * in, from, to);
        return;
    }
    if (resize->is_backward) {
        memset(to, 0, (size_t)(resize->rows * in) * sizeof(float));
    }
    for (int64_t first = 0; first < out; first += BLOCK) {
        const int64_t count = min_i64(BLOCK, out - first);
        Taps taps;
        locate(*resize, first, count, &taps);
        int64_t pairs = resize->is_nearest ? 0 : count;
        while (pairs > 0 && taps.inputs[pairs - 1] == in - 1) {
            pairs--;
        }
        for (int64_t row = 0; row < resize->rows; row++) {
            if (resize->is_backward) {
                spread(&taps, pairs, count, (const LooseF32 *)from + row * out + first,
                       (LooseF32 *)to + row * in);
            } else {
                interpolate(&taps, pairs, count, (const LooseF32 *)from + row * in,
                            (LooseF32 *)to + row * out + first);
            }
        }
    }
}

const SignalKernels PER_ISA(signal_kernels) = {resize_signals};
