#include "ops/quantization/fused_kernels.h"

#include "base/util.h"
#include "cpu/simd/math/exp.h"
#include "ops/quantization/lanes.h"

/* Squares are summed in float32 only this far, so that long rows lose nothing. */
enum { SQUARES_RUN = 512 };

static ALWAYS_INLINE vf32 add_vector(DType type, const void *x, const RowNorm *norm, void *out,
                                     int64_t at, int64_t left) {
    vf32 sum = load_reals(type, x, at, left);
    if (norm->addend != NULL) {
        sum += load_reals(type, norm->addend, at, left);
        store_reals(type, norm->sum, at, left, sum);
    }
    store_reals(DT_F32, out, at, left, sum);
    return sum * sum;
}

static ALWAYS_INLINE double add_and_square(DType type, RealRun x, RowNorm norm, void *out) {
    const int64_t whole = x.count - x.count % LANES;
    double total = 0;
    for (int64_t at = 0; at < whole;) {
        vf32 squares = {0};
        for (const int64_t end = min_i64(at + SQUARES_RUN, whole); at < end; at += LANES) {
            squares += add_vector(type, x.values, &norm, out, at, LANES);
        }
        total += v_reduce_sum(squares);
    }
    if (whole < x.count) {
        total += v_reduce_sum(add_vector(type, x.values, &norm, out, whole, x.count - whole));
    }
    return total;
}

static float rms_norm(RealRun x, const RowNorm *norm, void *out) {
    const double squares = WITH_REAL_TYPE(x.dtype, add_and_square, x, *norm, out);
    const float factor = 1 / __builtin_sqrtf((float)(squares / (double)x.count) + norm->epsilon);
    const Term gamma = norm->gamma, beta = norm->beta;
    for (int64_t at = 0; at < x.count; at += LANES) {
        const int64_t left = x.count - at;
        const vf32 y = load_reals(DT_F32, out, at, left) * factor * load_term(gamma, at, left);
        store_reals(DT_F32, out, at, left, y + load_term(beta, at, left));
    }
    return factor;
}

#define LANE_OF_PAIR(i, which) (2 * (i) + (which))

static ALWAYS_INLINE void gate_vector(DType type, RealRun x, const Gating *how, void *out,
                                      int64_t at, int64_t left) {
    const int64_t half = x.count / 2;
    vf32 g, v;
    if (how->gates == GATES_EVEN) {
        const vf32 a = load_reals(type, x.values, 2 * at, 2 * left);
        const vf32 b =
            2 * left > LANES ? load_reals(type, x.values, 2 * at + LANES, 2 * left - LANES) : a;
        g = __builtin_shufflevector(a, b, EACH_LANE(LANE_OF_PAIR, 0));
        v = __builtin_shufflevector(a, b, EACH_LANE(LANE_OF_PAIR, 1));
    } else {
        g = load_reals(type, x.values, how->gates == GATES_FIRST ? at : half + at, left);
        v = load_reals(type, x.values, how->gates == GATES_FIRST ? half + at : at, left);
    }
    vf32 steep = g;
    if (!how->is_plain) {
        g = v_min(v_splat(how->limit), g);
        v = v_min(v_splat(how->limit), v_max(v_splat(-how->limit), v)) + how->bias;
        steep = g * how->alpha;
    }
    store_reals(DT_F32, out, at, left, v_sigmoid(steep) * g * v);
}

static ALWAYS_INLINE void gate_whole(DType type, RealRun x, Gating how, void *out, int64_t count) {
    for (int64_t at = 0; at < count; at += LANES) {
        gate_vector(type, x, &how, out, at, LANES);
    }
}

static void gate(RealRun x, const Gating *gating, void *out) {
    const int64_t left = x.count / 2 % LANES, whole = x.count / 2 - left;
    WITH_REAL_TYPE(x.dtype, gate_whole, x, *gating, out, whole);
    if (left > 0) {
        gate_vector(x.dtype, x, gating, out, whole, left);
    }
}

const FusedRowKernels PER_ISA(fused_row_kernels) = {rms_norm, gate};
