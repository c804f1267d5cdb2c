#include "ops/sampling/kernels.h"

#include "engines/lines/define.h"

static ALWAYS_INLINE Line whole_row(int64_t count) {
    return line_at(&(Lines){.count = 1, .length = count, .columns = 1, .runs = 1}, 0);
}

static ALWAYS_INLINE vf32 widened(DType type, const void *row, void *values, int64_t at,
                                  int64_t count) {
    v_prefetch(row, at * float_size(type) + PREFETCH_BYTES);
    vf32 x = GET(row);
    x = choose(v_is_nan(x), splat(INFINITY), x + 0.0F);
    store(DT_F32, values, at, count, x);
    return x;
}

static ALWAYS_INLINE float widen_as(DType type, const void *row, int64_t length, void *values) {
    const Line line = whole_row(length);
    return FOLD(line, 4, larger, -INFINITY, widened(type, row, values, at, count))[0];
}

static float widen(DType type, const void *row, int64_t length, LooseF32 *values) {
    return type == DT_F32   ? widen_as(DT_F32, row, length, values)
           : type == DT_F16 ? widen_as(DT_F16, row, length, values)
                            : widen_as(DT_BF16, row, length, values);
}

static void group_maxima(const LooseF32 *values, int64_t length, int64_t groups, LooseF32 *maxima) {
    memcpy(maxima, values, groups * sizeof(float));
    for (int64_t start = groups; start + groups <= length; start += groups) {
        for (int64_t at = 0; at < groups; at += LANES) {
            v_store(maxima + at, v_max(v_load(maxima + at), v_load(values + start + at)));
        }
    }
}

static int64_t collect(const LooseF32 *values, const LooseF32 *scores, int64_t length, float bound,
                       Candidate *out) {
    int64_t found = 0;
    for (int64_t start = 0; start < length; start += LANES) {
        if (start + LANES <= length && v_all(v_load(scores + start) < bound)) {
            continue;
        }
        for (int64_t at = start; at < min_i64(start + LANES, length); at++) {
            uint32_t bits;
            memcpy(&bits, values + at, sizeof bits);
            uint32_t key = bits >> 31 ? bits : bits ^ INT32_MAX;
            out[found] = (uint64_t)key << 32 | (uint64_t)at;
            found += !(scores[at] < bound);
        }
    }
    return found;
}

static void raise_all(const LooseF32 *values, int64_t length, float shift, LooseF32 *powers) {
    const DType type = DT_F32;
    const Line line = whole_row(length);
    EACH(line, PUT(powers, summed_exponential(GET(values) - shift)))
}

static double sum_up_to(const LooseF32 *weights, int64_t length, float bound) {
    const DType type = DT_F32;
    const Line line = whole_row(length);
    Total total = {0};
    EACH_BLOCK(line, 16, 4, plus, 0, choose(GET(weights) > bound, splat(0), GET(weights)),
               total = add_to_total(total, block))
    return v_reduce_sum_f64(total.low + total.high);
}

static ALWAYS_INLINE void fill_as(DType type, void *row, int64_t length, float value) {
    const Line line = whole_row(length);
    EACH(line, PUT(row, splat(value)))
}

static void fill(DType type, void *row, int64_t length, float value) {
    if (type == DT_F32) {
        fill_as(DT_F32, row, length, value);
    } else if (type == DT_F16) {
        fill_as(DT_F16, row, length, value);
    } else {
        fill_as(DT_BF16, row, length, value);
    }
}

const SamplingKernels PER_ISA(sampling) = {widen,     group_maxima, collect,
                                           raise_all, sum_up_to,    fill};
